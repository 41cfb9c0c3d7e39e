package store

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Garbage is what a collection removed, or would.
type Garbage struct {
	Objects []string `json:"objects"`
	Bytes   int64    `json:"bytes"`
	// Young counts the objects that the grace period spared.
	Young int `json:"young"`
	// Busy says that a job is at work, so that nothing was looked at.
	Busy bool `json:"busy"`
}

// ours matches only what this package could have written, so that a store which lies within this one is safe.
var ours = regexp.MustCompile(`^(` + strings.Join([]string{
	`audits/[0-9a-f-]{36}/.+`,
	`segments/[^/]+/\d+-\d+-[0-9a-f]{8}\.parquet`,
	`spans/[^/]+/\d+-\d+-\w+\.json\.gz`,
	`tapes/[^/]+-[0-9a-f]{16}\.tape`,
	`(inputs|indexes)/[0-9a-f]{64}\.json\.gz`,
	`jobs/[0-9a-f-]{36}`,
}, "|") + `)$`)

// collectedFolders starts with the records, so that none is left naming an object that is gone.
var collectedFolders = []string{spansFolder, segment.Folder, tapesFolder, inputsFolder, indexesFolder, AuditsFolder, leasesFolder}

// Collect removes the objects that are older than grace and that the manifest does not name, itself or through its index.
func (s *Store) Collect(ctx context.Context, grace time.Duration, dryRun bool) (Garbage, error) {
	c := &collection{store: s, grace: grace, dryRun: dryRun, started: time.Now(), named: map[string]bool{}}

	busy, err := s.leased(ctx, grace)
	if err != nil || busy {
		return Garbage{Busy: busy}, err
	}
	if err := c.findNamed(ctx); err != nil {
		return Garbage{}, err
	}

	for _, folder := range collectedFolders {
		if err := c.collect(ctx, folder); err != nil {
			return c.garbage, err
		}
	}
	return c.garbage, nil
}

// collection is one run of Collect.
type collection struct {
	store   *Store
	grace   time.Duration
	dryRun  bool
	started time.Time

	// named has the objects that the manifest with manifestETag needs.
	named        map[string]bool
	manifestETag string
	garbage      Garbage
}

func (c *collection) findNamed(ctx context.Context) error {
	dataset, err := c.store.Dataset(ctx)
	if errors.Is(err, segment.ErrNoDataset) {
		return c.store.checkNeverCommitted(ctx)
	}
	if err != nil {
		return err
	}
	index, err := dataset.Index(ctx)
	if err != nil {
		return err
	}

	c.manifestETag = dataset.etag
	c.named[indexName(dataset.text)] = true
	c.named[index.Nest.Name] = true
	if index.Children != nil {
		c.named[index.Children.Name] = true
	}
	for _, file := range objectsOf(dataset.Manifest) {
		c.named[file.Name] = true
	}
	for _, entry := range index.Spans {
		c.named[entry.Record] = true
		if entry.Tape != nil {
			c.named[entry.Tape.Name] = true
		}
	}
	return nil
}

func (c *collection) collect(ctx context.Context, folder string) error {
	var old []minio.ObjectInfo
	for info, err := range c.store.list(ctx, folder) {
		if err != nil {
			return err
		}
		if c.named[info.Key] || !ours.MatchString(info.Key) {
			continue
		}

		if c.started.Sub(info.LastModified) < c.grace {
			c.garbage.Young++
		} else {
			old = append(old, info)
		}
	}

	for _, info := range old {
		if err := c.remove(ctx, info); err != nil {
			return err
		}
		c.garbage.Objects = append(c.garbage.Objects, info.Key)
		c.garbage.Bytes += info.Size
	}
	return nil
}

// remove looks again just before it removes an object, since a job may have begun, committed or written the object anew.
func (c *collection) remove(ctx context.Context, listed minio.ObjectInfo) error {
	if c.dryRun {
		return nil
	}

	busy, err := c.store.leased(ctx, c.grace)
	if err != nil {
		return err
	}
	manifest, err := c.store.stat(ctx, manifestName)
	if err != nil && !IsLost(err) {
		return err
	}
	now, err := c.store.stat(ctx, listed.Key)
	if err != nil && !IsLost(err) {
		return err
	}

	// A listing and a header can round the same time differently.
	rewritten := now.LastModified.After(listed.LastModified.Add(time.Second))
	if busy || manifest.ETag != c.manifestETag || rewritten {
		return fmt.Errorf("a job changed %s during the collection, which has stopped; run it again", c.store)
	}
	return c.store.remove(ctx, listed.Key)
}

// checkNeverCommitted refuses a store that has an index but no manifest. Its
// manifest may have been lost, and then every file of the dataset would count as garbage.
func (s *Store) checkNeverCommitted(ctx context.Context) error {
	indexes, err := s.indexes(ctx)
	if err != nil || len(indexes) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s/%s is missing, so nothing was removed; restore it, or run the backfill again, which rebuilds it from the stored spans",
		segment.ErrDamaged, s, manifestName)
}

// indexes returns the names of the indexes of all manifests that the store has had.
func (s *Store) indexes(ctx context.Context) ([]string, error) {
	return s.names(ctx, indexesFolder, ours.MatchString)
}

// Clear removes an audit's own store.
func (s *Store) Clear(ctx context.Context) error {
	if path.Base(path.Dir(s.prefix)) != AuditsFolder {
		return fmt.Errorf("internal error: %s is no audit's", s)
	}

	names, err := s.names(ctx, "", func(string) bool { return true })
	if err != nil {
		return err
	}
	return s.removeAll(ctx, names)
}
