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

// A job renews its lease every LeaseEvery. One that has not for leaseLife, or for gc's grace if that is longer, counts as ended.
const (
	LeaseEvery = 30 * time.Second
	leaseLife  = 5 * time.Minute
)

// Lease says that a job is at work. It may run for longer than any grace period, and rely on spans that are older still.
func (s *Store) Lease(ctx context.Context, job string) error {
	_, err := s.put(ctx, path.Join(leasesFolder, job), strings.NewReader(job), int64(len(job)), minio.PutObjectOptions{})
	return err
}

// EndLease says that a job has ended.
func (s *Store) EndLease(ctx context.Context, job string) error {
	return s.remove(ctx, path.Join(leasesFolder, job))
}

func (s *Store) leased(ctx context.Context, grace time.Duration) (bool, error) {
	for info, err := range s.list(ctx, leasesFolder) {
		if err != nil || time.Since(info.LastModified) < max(grace, leaseLife) {
			return true, err
		}
	}
	return false, nil
}

// Garbage is what a collection removed, or would.
type Garbage struct {
	Objects []string `json:"objects"`
	Bytes   int64    `json:"bytes"`
	// Young counts those that the grace period spared. Busy says that a job is at work, so that nothing was looked at.
	Young int  `json:"young"`
	Busy  bool `json:"busy"`
}

// ours matches only what this package could have written, so that a store which lies within this one is safe.
var ours = regexp.MustCompile(`^(audits/[0-9a-f-]{36}/.+|segments/[^/]+/\d+-\d+-[0-9a-f]{8}\.parquet|spans/[^/]+/\d+-\d+-\w+\.json\.gz|tapes/[^/]+-[0-9a-f]{16}\.tape|(inputs|indexes)/[0-9a-f]{64}\.json\.gz|jobs/[0-9a-f-]{36})$`)

// Collect removes the objects that are older than grace and that the manifest does not name, itself or through its index.
func (s *Store) Collect(ctx context.Context, grace time.Duration, dryRun bool) (g Garbage, err error) {
	started := time.Now()
	if g.Busy, err = s.leased(ctx, grace); err != nil || g.Busy {
		return g, err
	}
	named, version, err := s.named(ctx)
	if err != nil {
		return g, err
	}
	// Records go first, so that none is left naming what is gone.
	for _, folder := range []string{spansFolder, segment.Folder, tapesFolder, inputsFolder, indexesFolder, AuditsFolder, leasesFolder} {
		var old []minio.ObjectInfo
		for info, err := range s.list(ctx, folder) {
			switch {
			case err != nil:
				return g, err
			case named[info.Key] || !ours.MatchString(info.Key):
			case started.Sub(info.LastModified) < grace:
				g.Young++
			default:
				old = append(old, info)
			}
		}
		for _, info := range old {
			if !dryRun {
				if err := s.removeUnlessDisturbed(ctx, info, grace, version); err != nil {
					return g, err
				}
			}
			g.Objects, g.Bytes = append(g.Objects, info.Key), g.Bytes+info.Size
		}
	}
	return g, nil
}

// removeUnlessDisturbed looks again just before it removes: a job may have begun, committed or written the object anew.
func (s *Store) removeUnlessDisturbed(ctx context.Context, listed minio.ObjectInfo, grace time.Duration, version string) error {
	busy, err := s.leased(ctx, grace)
	manifest, manifestErr := s.stat(ctx, manifestName)
	now, objectErr := s.stat(ctx, listed.Key)
	for _, err := range []error{err, manifestErr, objectErr} {
		if err != nil && !IsLost(err) {
			return err
		}
	}
	if busy || manifest.ETag != version || now.LastModified.After(listed.LastModified.Add(time.Second)) {
		return fmt.Errorf("a job changed %s during the collection, which has stopped; run it again", s)
	}
	return s.remove(ctx, listed.Key)
}

// named returns the objects that the manifest names, and its version.
func (s *Store) named(ctx context.Context) (names map[string]bool, version string, err error) {
	var objects []Object
	if d, err := s.Dataset(ctx); err == nil {
		index, err := d.Index(ctx)
		if err != nil {
			return nil, "", err
		}
		version, objects = d.etag, append(objectsOf(d.Manifest), index.Nest, Object{Name: indexName(d.text)})
		if index.Children != nil {
			objects = append(objects, *index.Children)
		}
		for _, e := range index.Spans {
			objects = append(append(objects, Object{Name: e.Record}), (&Span{Entry: e}).objects()...)
		}
	} else if !errors.Is(err, segment.ErrNoDataset) {
		return nil, "", err
	} else if err := s.checkNeverCommitted(ctx); err != nil {
		return nil, "", err
	}
	names = map[string]bool{}
	for _, o := range objects {
		names[o.Name] = true
	}
	return names, version, nil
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
	var names []string
	for info, err := range s.list(ctx, indexesFolder) {
		if err != nil {
			return nil, err
		}
		if ours.MatchString(info.Key) {
			names = append(names, info.Key)
		}
	}
	return names, nil
}

// Clear removes an audit's own store.
func (s *Store) Clear(ctx context.Context) error {
	if path.Base(path.Dir(s.prefix)) != AuditsFolder {
		return fmt.Errorf("internal error: %s is no audit's", s)
	}
	var names []string
	for info, err := range s.list(ctx, "") {
		if names = append(names, info.Key); err != nil {
			return err
		}
	}
	return Each(ctx, len(names), func(ctx context.Context, i int) error { return s.remove(ctx, names[i]) })
}
