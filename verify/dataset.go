// Package verify answers whether an output is right: that the three paths agree, that a tape or a
// dataset is intact, that entities, parity and the nest's checks hold, and where two datasets differ.
package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize/english"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
)

// maxProblems keeps the report of a wholly ruined dataset readable.
const maxProblems = 50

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
	return dataset(files, dir, (*segment.Dataset).ReadSegment)
}

// Copies is Dataset for the files of a mirror. It keeps one at a time in the mirror's folder.
func Copies(ctx context.Context, mirror snapshot.Mirror, dir string) (*reports.Report, error) {
	if err := mirror.Refresh(ctx); err != nil {
		return nil, err
	}
	return dataset(vfs.Default, dir, func(d *segment.Dataset, s segment.Segment, table *rows.Table) error {
		if err := mirror.Fetch(ctx, s); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		return errors.Join(d.ReadSegment(s, table), os.Remove(d.Path(s)))
	})
}

func dataset(files vfs.FS, dir string, read func(*segment.Dataset, segment.Segment, *rows.Table) error) (*reports.Report, error) {
	r := reports.New("verify dataset")
	d, err := segment.Open(files, dir)
	if errors.Is(err, segment.ErrDamaged) {
		r.Add(reports.Judge("manifest", "", []string{err.Error()}))
		return r, nil
	} else if _, noHot := files.Stat(files.PathJoin(dir, hot.Folder)); errors.Is(err, segment.ErrNoDataset) && noHot == nil {
		r.Add(reports.Check{Name: "manifest", Status: reports.Unclear, Summary: "nothing is sealed yet: any rows are still in the hot store"})
		return r, nil
	} else if err != nil {
		return nil, err
	}
	Describe(r, d.Summary())
	ranges := d.CheckRanges()
	r.Add(reports.Judge("ranges", english.Plural(len(d.Cuts), "cut", "")+" with no gap or overlap", ranges))

	var damaged, altered []string
	count := 0
	for _, cut := range d.Cuts {
		batch := rows.NewBatch(d.Schemas())
		batch.From, batch.To = cut.From, cut.To
		before := len(damaged)
		for _, table := range batch.Tables {
			s, ok := d.Segment(table.Name, cut)
			if !ok {
				continue
			}
			count++
			if err := read(d, s, table); errors.Is(err, segment.ErrDamaged) || errors.Is(err, snapshot.ErrNoCopy) {
				damaged = append(damaged, err.Error())
			} else if err != nil {
				return nil, err
			} else if first, last := segment.Times(table, 0, table.Len()); first != s.MinTimestamp || last != s.MaxTimestamp {
				damaged = append(damaged, s.File+" does not span the times that the manifest lists")
			}
		}
		if len(damaged) == before && !slices.Equal(batch.Tree(), cut.Tree) {
			altered = append(altered, fmt.Sprintf("the rows of blocks %d to %d are not those that were sealed", cut.From, cut.To))
		}
		if len(damaged)+len(altered) >= maxProblems {
			break
		}
	}
	check := reports.Judge("files", fmt.Sprintf("%d files match their hashes", count), damaged)
	unlisted, err := d.Unlisted()
	for _, name := range unlisted[:min(len(unlisted), maxProblems)] {
		check.Details = append(check.Details, name+" is not in the manifest, so it is no part of the dataset")
	}
	r.Add(check)
	if len(ranges)+len(damaged) > 0 {
		return r, err
	}
	if rows, digest := d.Totals(); rows != d.Rows || digest != d.Digest {
		altered = append(altered, fmt.Sprintf("the cuts add up to %d rows with digest %s, which is not what the manifest says", rows, digest))
	}
	if d.Summary().Incomplete {
		r.Add(reports.Check{Name: "documents", Status: reports.Unclear, Summary: "some are unresolved, so their spans are incomplete; run the backfill again"})
	}
	r.Add(reports.Judge("digest", "recomputed from the rows", altered))
	return r, err
}
