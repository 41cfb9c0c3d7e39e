package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// PathsOptions describes a comparison of the paths. Data is an empty folder, in
// which each path's dataset is left under the path's name.
type PathsOptions struct {
	replay.Options
	// WrapPath, if set, puts something between one path and the tape.
	WrapPath func(ingest.Path, http.RoundTripper) http.RoundTripper
}

// pathSettings gives each path windows whose edges fall elsewhere than the others'.
func pathSettings(o replay.Options) []ingest.Settings {
	blocks := o.Settings.Window
	if from, to := replay.Range(o.Tape, o.Nest, o.From, o.Settings.To); to != nil && *to >= from {
		blocks = *to - from + 1
	}
	all := make([]ingest.Settings, len(ingest.Paths))
	for i, path := range ingest.Paths {
		all[i] = o.Settings
		all[i].Path, all[i].Concurrency = path, []int{1, 3, 8}[i]
		all[i].Window = min(blocks/[]uint64{7, 31, 2}[i], []uint64{70_001, 30_011, 100_000}[i]) + []uint64{2, 1, 3}[i]
	}
	return all
}

// Paths replays a tape through every path and compares every byte that they seal.
func Paths(ctx context.Context, o PathsOptions) (*reports.Report, error) {
	r := reports.New("verify paths")
	r.Note("tape", "%s (%s)", o.Tape.Name(), o.Tape.Hash())
	files := cmp.Or(o.FS, vfs.Default)
	runs := reports.Table{Title: "replays", Columns: []string{"path", "window", "concurrency", "rows", "digest"}}
	var datasets []*segment.Dataset
	var claims []string
	for _, settings := range pathSettings(o.Options) {
		run := o.Options
		run.Settings, run.Data = settings, files.PathJoin(o.Data, string(settings.Path))
		if o.WrapPath != nil {
			run.Wrap = func(next http.RoundTripper) http.RoundTripper { return o.WrapPath(settings.Path, next) }
		}
		result, err := replay.Backfill(ctx, run)
		if errors.Is(err, replay.ErrDigest) {
			claims = append(claims, fmt.Sprintf("on the %s path %v", settings.Path, err))
		} else if err != nil {
			return nil, fmt.Errorf("the %s path: %w", settings.Path, err)
		}
		d, err := segment.Open(files, run.Data)
		if err != nil {
			return nil, err
		}
		datasets = append(datasets, d)
		runs.Rows = append(runs.Rows, []string{string(settings.Path), fmt.Sprint(settings.Window), fmt.Sprint(settings.Concurrency), fmt.Sprint(result.Rows), result.Digest})
	}
	r.Tables = append(r.Tables, runs)
	last := len(datasets) - 1
	Describe(r, datasets[last].Summary())
	for i, d := range datasets[:last] {
		check, err := SameBytes(files, d, datasets[last], string(ingest.Paths[i]), string(ingest.Paths[last]))
		if err != nil {
			return nil, err
		}
		r.Add(check)
	}
	for _, path := range ingest.Paths {
		if len(o.Nest.Entities) == 0 {
			break
		}
		entities, err := Entities(ctx, Subject{Data: files.PathJoin(o.Data, string(path)), Nest: o.Nest, Limits: query.DefaultLimits()})
		if err != nil {
			return nil, err
		}
		entities.Prefix(string(path) + ": ")
		r.Add(entities.Checks...)
	}
	if replay.Comparable(o.Tape, datasets[last].Manifest) {
		r.Add(reports.Judge("recorded digest", "every path gives the digest on the tape", claims))
	}
	return r, nil
}

// SameBytes compares two segments folders, and traces a difference to a row if it can.
func SameBytes(files vfs.FS, a, b *segment.Dataset, nameA, nameB string) (reports.Check, error) {
	check := reports.Check{Name: nameA + " = " + nameB, Status: reports.Fail}
	differing, count, err := firstDifferentFile(files, a, b)
	switch {
	case err != nil:
		return check, err
	case differing == "" && a.Rows == 0:
		check.Status, check.Summary = reports.Unclear, "there are no rows to compare; check the nest's addresses and the range"
		return check, nil
	case differing == "":
		check.Status, check.Summary = reports.Pass, fmt.Sprintf("%d files and the manifest are the same, byte for byte", count)
		return check, nil
	}
	check.Summary = differing + " differs, though the rows are the same"
	found, err := FirstDifference(a, b, min(a.FromBlock, b.FromBlock), max(a.SealedThrough, b.SealedThrough))
	if errors.Is(err, segment.ErrDamaged) {
		check.Summary, err = err.Error(), nil
	} else if found != nil {
		check.Summary, check.Details, check.Data = found.Describe(nameA, nameB), []string{found.Diff}, found
	}
	return check, err
}

func firstDifferentFile(files vfs.FS, a, b *segment.Dataset) (name string, count int, err error) {
	// Once the manifests are the same, both list the same files.
	list := []segment.Segment{{File: segment.ManifestName}}
	for _, table := range slices.Sorted(maps.Keys(a.Tables)) {
		list = append(list, a.Tables[table]...)
	}
	for _, s := range list {
		inA, errA := disk.ReadFile(files, a.Path(s))
		inB, errB := disk.ReadFile(files, b.Path(s))
		if err := errors.Join(errA, errB); err != nil {
			return "", 0, err
		}
		if !bytes.Equal(inA, inB) {
			return s.File, 0, nil
		}
	}
	return "", len(list) - 1, nil
}
