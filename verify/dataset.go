package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
)

const (
	// maxProblems keeps the report of a wholly ruined dataset readable.
	maxProblems = 50
	// maxCutsAtOnce bounds memory, since a cut is held whole while it is hashed.
	maxCutsAtOnce = 4
)

// Describe notes in a report what a dataset holds.
func Describe(r *reports.Report, s segment.Summary) {
	r.Synthetic = s.Synthetic
	r.Note("blocks", "%d to %d of chain %d", s.FromBlock, s.SealedThrough, s.ChainID)
	r.Note("rows", "%d", s.Rows)
	r.Note("digest", "%s", s.Digest)
}

// Dataset rehashes every file, recomputes the digest from their rows, and
// checks that their ranges have no gap or overlap.
func Dataset(files vfs.FS, dir string) (*reports.Report, error) {
	return checkDataset(files, dir, (*segment.Dataset).ReadSegment)
}

// Copies is Dataset for the files of a mirror. It keeps only a few at a time in the mirror's folder.
func Copies(ctx context.Context, mirror snapshot.Mirror, dir string) (*reports.Report, error) {
	if err := mirror.Refresh(ctx); err != nil {
		return nil, err
	}
	return checkDataset(vfs.Default, dir, func(d *segment.Dataset, s segment.Segment, table *rows.Table) error {
		if err := mirror.Fetch(ctx, s); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		return errors.Join(d.ReadSegment(s, table), os.Remove(d.Path(s)))
	})
}

// segmentReader checks a segment against its hash, and appends its rows to a table.
type segmentReader func(*segment.Dataset, segment.Segment, *rows.Table) error

func checkDataset(files vfs.FS, dir string, read segmentReader) (*reports.Report, error) {
	r := reports.New("verify dataset")
	d, err := segment.Open(files, dir)
	switch {
	case errors.Is(err, segment.ErrDamaged):
		r.Add(reports.Judge("manifest", "", []string{err.Error()}))
		return r, nil
	case errors.Is(err, segment.ErrNoDataset) && hasHotStore(files, dir):
		r.Add(unclear("manifest", "nothing is sealed yet: any rows are still in the hot store"))
		return r, nil
	case err != nil:
		return nil, err
	}

	Describe(r, d.Summary())
	gaps := d.CheckRanges()
	r.Add(reports.Judge("ranges", english.Plural(len(d.Cuts), "cut", "")+" with no gap or overlap", gaps))

	found, err := checkCuts(d, read)
	if err != nil {
		return nil, err
	}
	unlisted, err := d.Unlisted()
	if err != nil {
		return nil, err
	}
	check := reports.Judge("files", english.Plural(found.files, "file matches its hash", "files match their hashes"), found.damaged)
	for _, name := range unlisted[:min(len(unlisted), maxProblems)] {
		check.Details = append(check.Details, name+" is not in the manifest, so it is no part of the dataset")
	}
	r.Add(check)

	// The digest can be recomputed only from all of the rows.
	if len(gaps) > 0 || len(found.damaged) > 0 {
		return r, nil
	}
	if count, digest := d.Totals(); count != d.Rows || digest != d.Digest {
		found.altered = append(found.altered, fmt.Sprintf("the cuts add up to %d rows with digest %s, which is not what the manifest says", count, digest))
	}
	if d.Summary().Incomplete {
		r.Add(unclear("documents", "some are unresolved, so their spans are incomplete; run the backfill again"))
	}
	r.Add(reports.Judge("digest", "recomputed from the rows", found.altered))
	return r, nil
}

func hasHotStore(files vfs.FS, dir string) bool {
	_, err := files.Stat(files.PathJoin(dir, hot.Folder))
	return err == nil
}

// findings is what reading some cuts has shown.
type findings struct {
	files int
	// damaged describes the files that are not what the manifest says.
	damaged []string
	// altered describes the cuts whose files are sound, but whose rows have another digest.
	altered []string
}

func (f findings) problems() int { return len(f.damaged) + len(f.altered) }

// checkCuts reads the cuts on several cores, and stops once it has enough problems to report.
func checkCuts(d *segment.Dataset, read segmentReader) (findings, error) {
	byCut := make([]findings, len(d.Cuts))
	var taken, problems atomic.Int64
	group, ctx := errgroup.WithContext(context.Background())
	for range min(runtime.GOMAXPROCS(0), maxCutsAtOnce) {
		group.Go(func() (err error) {
			batch := rows.NewBatch(d.Schemas())
			for err == nil && ctx.Err() == nil && problems.Load() < maxProblems {
				i := int(taken.Add(1)) - 1
				if i >= len(d.Cuts) {
					break
				}
				byCut[i], err = checkCut(d, d.Cuts[i], batch, read)
				problems.Add(int64(byCut[i].problems()))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return findings{}, err
	}

	var all findings
	for _, found := range byCut {
		if all.problems() >= maxProblems {
			break
		}
		all.files += found.files
		all.damaged = append(all.damaged, found.damaged...)
		all.altered = append(all.altered, found.altered...)
	}
	return all, nil
}

// checkCut reads a cut into a batch, whose memory it reuses.
func checkCut(d *segment.Dataset, cut segment.Cut, batch *rows.Batch, read segmentReader) (found findings, err error) {
	batch.Reset()
	batch.From, batch.To = cut.From, cut.To
	for _, table := range batch.Tables {
		s, ok := d.Segment(table.Name, cut)
		if !ok {
			continue
		}
		found.files++

		err := read(d, s, table)
		if errors.Is(err, segment.ErrDamaged) || errors.Is(err, snapshot.ErrNoCopy) {
			found.damaged = append(found.damaged, err.Error())
			continue
		}
		if err != nil {
			return findings{}, err
		}
		if first, last := segment.Times(table, 0, table.Len()); first != s.MinTimestamp || last != s.MaxTimestamp {
			found.damaged = append(found.damaged, s.File+" does not span the times that the manifest lists")
		}
	}

	if len(found.damaged) == 0 && !slices.Equal(batch.Tree(), cut.Tree) {
		found.altered = append(found.altered, fmt.Sprintf("the rows of blocks %d to %d are not those that were sealed", cut.From, cut.To))
	}
	return found, nil
}
