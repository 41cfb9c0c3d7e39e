package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sync/errgroup"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/recording"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// PathsOptions describes a comparison of the paths. Data is an empty folder, in
// which each path's dataset is left under the path's name.
type PathsOptions struct {
	replay.Options
	// WrapPath, if set, puts something between one path and the tape.
	WrapPath func(indexer.Path, http.RoundTripper) http.RoundTripper
}

// schedules makes each path's windows end at other blocks than the others' do. A window
// is the range divided by parts, but no more than maxWindow, plus extra blocks.
var schedules = map[indexer.Path]struct {
	concurrency             int
	parts, maxWindow, extra uint64
}{
	indexer.Hot:       {concurrency: 1, parts: 7, maxWindow: 70_001, extra: 2},
	indexer.Direct:    {concurrency: 3, parts: 31, maxWindow: 30_011, extra: 1},
	indexer.Pipelined: {concurrency: 8, parts: 2, maxWindow: 100_000, extra: 3},
}

// pathRun is one path's replay.
type pathRun struct {
	name    string
	options replay.Options
	dataset *segment.Dataset
	// wrongDigest is set if the digest is not the one on the tape.
	wrongDigest error
}

// Paths replays a tape through every path and compares every byte that they seal.
func Paths(ctx context.Context, o PathsOptions) (*reports.Report, error) {
	o.FS = cmp.Or(o.FS, vfs.Default)
	runs, err := replayPaths(ctx, o)
	if err != nil {
		return nil, err
	}
	last := runs[len(runs)-1]

	r := reports.New("verify paths")
	r.Note("tape", "%s (%s)", o.Tape.Name(), o.Tape.Hash())
	r.Tables = append(r.Tables, describeRuns(runs))
	Describe(r, last.dataset.Summary())
	for _, run := range runs[:len(runs)-1] {
		check, err := SameBytes(o.FS, run.dataset, last.dataset, run.name, last.name)
		if err != nil {
			return nil, err
		}
		r.Add(check)
	}

	var wrongDigests []string
	for _, run := range runs {
		checks, err := run.checkEntities(ctx)
		if err != nil {
			return nil, err
		}
		r.Add(checks...)
		if run.wrongDigest != nil {
			wrongDigests = append(wrongDigests, fmt.Sprintf("on the %s path %v", run.name, run.wrongDigest))
		}
	}
	if replay.Comparable(o.Tape, last.dataset.Manifest) {
		r.Add(reports.Judge("recorded digest", "every path gives the digest on the tape", wrongDigests))
	}
	return r, nil
}

// replayPaths runs the replays side by side, since only one of the paths can keep two cores busy.
func replayPaths(ctx context.Context, o PathsOptions) ([]*pathRun, error) {
	// Each replay takes its own memory, so no more than two run at once.
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 2))

	runs := make([]*pathRun, len(indexer.Paths))
	failures := make([]error, len(indexer.Paths))
	for i, path := range indexer.Paths {
		runs[i] = &pathRun{name: string(path), options: pathOptions(o, path)}
		group.Go(func() error {
			failures[i] = runs[i].replay(ctx)
			return nil
		})
	}
	_ = group.Wait() // The errors are kept in order, so that the same one is always told.
	return runs, cmp.Or(failures...)
}

func pathOptions(o PathsOptions, path indexer.Path) replay.Options {
	blocks := o.Settings.Window
	if from, to := recording.Range(o.Tape, o.Nest, o.From, o.Settings.To); to != nil && *to >= from {
		blocks = *to - from + 1
	}

	schedule := schedules[path]
	run := o.Options
	run.Data = o.FS.PathJoin(o.Data, string(path))
	run.Settings.Path = path
	run.Settings.Concurrency = schedule.concurrency
	run.Settings.Window = min(blocks/schedule.parts, schedule.maxWindow) + schedule.extra
	if o.WrapPath != nil {
		run.Wrap = func(next http.RoundTripper) http.RoundTripper { return o.WrapPath(path, next) }
	}

	// Progress is told from one replay only: the hot path's, which takes longest.
	if path != indexer.Hot {
		run.Progress = nil
	}
	return run
}

func (p *pathRun) replay(ctx context.Context) error {
	_, err := replay.Backfill(ctx, p.options)
	switch {
	case errors.Is(err, replay.ErrDigest):
		p.wrongDigest = err
	case err != nil:
		return fmt.Errorf("the %s path: %w", p.name, err)
	}

	p.dataset, err = segment.Open(p.options.FS, p.options.Data)
	return err
}

func (p *pathRun) checkEntities(ctx context.Context) ([]reports.Check, error) {
	if len(p.options.Nest.Entities) == 0 {
		return nil, nil
	}
	r, err := Entities(ctx, Subject{Data: p.options.Data, Nest: p.options.Nest, Limits: query.DefaultLimits()})
	if err != nil {
		return nil, err
	}
	r.Prefix(p.name + ": ")
	return r.Checks, nil
}

func describeRuns(runs []*pathRun) reports.Table {
	table := reports.Table{Title: "replays", Columns: []string{"path", "window", "concurrency", "rows", "digest"}}
	for _, run := range runs {
		settings := run.options.Settings
		table.Rows = append(table.Rows, []string{
			run.name,
			fmt.Sprint(settings.Window),
			fmt.Sprint(settings.Concurrency),
			fmt.Sprint(run.dataset.Rows),
			run.dataset.Digest,
		})
	}
	return table
}
