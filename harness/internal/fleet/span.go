package fleet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// sendEvery is how often a span's finished cuts are uploaded while the rest is built.
const sendEvery = 200 * time.Millisecond

func (t *task) dataDir() string  { return filepath.Join(t.dir, "data") }
func (t *task) tapePath() string { return filepath.Join(t.dir, "span.tape") }

// span builds some blocks as a dataset of their own, or searches them, unless the store has that already.
func (t *task) span(ctx context.Context, entry store.Entry) (built, error) {
	children, err := t.knownChildren(ctx)
	if err != nil {
		return built{}, err
	}
	earlier, err := t.earlierSpan(ctx, entry, children)
	if err != nil {
		return built{}, err
	}

	status := t.worker.Status
	if earlier != nil && earlier.To == entry.To && earlier.Unresolved == "" {
		status.spans.WithLabelValues("reused").Inc()
		return built{Record: entry.Record, Work: Work{Reused: 1}}, nil
	}

	newRows, err := t.build(ctx, entry, children, earlier)
	if err != nil {
		return built{}, err
	}
	status.spans.WithLabelValues("built").Inc()
	status.rows.Add(float64(newRows))
	return built{Record: entry.Record, Work: Work{Built: 1, NewRows: newRows}}, nil
}

// toldBelow is the block below which a span is told the children, and does not search for them.
func (t *task) toldBelow(entry store.Entry) uint64 {
	if t.plan.Searching {
		return entry.From
	}
	return entry.To + 1
}

// earlierSpan returns what the store has of a span, whole or only its start, if this job can build on that.
func (t *task) earlierSpan(ctx context.Context, entry store.Entry, children indexer.Lineage) (*store.Span, error) {
	earlier, err := t.area.IntactSpan(ctx, entry.Record)
	if earlier == nil && err == nil && t.plan.Kind == Live && !t.plan.Searching {
		earlier, err = t.area.ShorterSpan(ctx, entry)
	}
	if earlier == nil || err != nil {
		return nil, err
	}

	lacksEvidence := t.plan.Prove && !earlier.Proven
	knewOtherChildren := earlier.Given != children.Fingerprint(t.toldBelow(earlier.Entry))
	if lacksEvidence || knewOtherChildren {
		return nil, nil
	}
	return earlier, nil
}

// build makes a span and stores it. If there is an earlier one, it goes on from that.
func (t *task) build(ctx context.Context, entry store.Entry, children indexer.Lineage, earlier *store.Span) (newRows uint64, err error) {
	if earlier != nil {
		if err := t.resume(ctx, earlier); err != nil {
			return 0, err
		}
	}

	entry.Proven = t.plan.Prove
	span := &store.Span{Entry: entry, Given: children.Fingerprint(t.toldBelow(entry))}
	part := &indexer.Part{Children: children, Below: t.toldBelow(entry), SearchOnly: t.plan.Searching}
	sender := &store.Sender{Store: t.area, Dir: t.dataDir()}

	stopSending := every(ctx, sendEvery, func(ctx context.Context) {
		if earlier == nil && !t.plan.Searching {
			_, _, _ = sender.Send(ctx) // The last call makes up for any that fails.
		}
	})
	result, err := t.index(ctx, span, part)
	stopSending()

	// A span that lacks only documents is stored, and a later job goes on from it.
	switch {
	case errors.Is(err, indexer.ErrUnresolved):
		span.Unresolved = t.worker.withoutServers(err.Error())
	case err != nil:
		return 0, err
	}
	return result.NewRows, t.save(ctx, span, sender)
}

// resume downloads an earlier span, so that it goes on as a local backfill would, and no document is lost.
func (t *task) resume(ctx context.Context, earlier *store.Span) error {
	// A span has evidence for all its blocks or for none.
	t.plan.Prove = earlier.Proven

	if err := t.area.Checkout(ctx, earlier.Manifest, t.dataDir()); err != nil {
		return err
	}
	if earlier.Tape == nil {
		return nil
	}
	return t.area.Download(ctx, *earlier.Tape, t.tapePath())
}

// save uploads a span's files and its tape, and then its record.
func (t *task) save(ctx context.Context, span *store.Span, sender *store.Sender) error {
	// Another job may have found the missing documents meanwhile.
	if span.Unresolved != "" {
		other, err := t.area.IntactSpan(ctx, span.Record)
		if err != nil {
			return err
		}
		if other != nil && other.Unresolved == "" && other.Proven == span.Proven {
			return nil
		}
	}

	if !t.plan.Searching {
		var err error
		span.Manifest, span.Files, err = sender.Send(ctx)
		if err != nil {
			return err
		}
	}

	if t.plan.Kind == Live {
		tape, err := t.area.PutTape(ctx, fmt.Sprintf("%010d-%010d", span.From, span.To), t.tapePath())
		if err != nil {
			return err
		}
		span.Tape = &tape
	}
	return t.area.PutSpan(ctx, span)
}

// index runs the pipeline of a local backfill, given the children that it would have found before.
func (t *task) index(ctx context.Context, span *store.Span, part *indexer.Part) (indexer.Result, error) {
	run := t.replay
	if t.plan.Kind == Live {
		run = t.fetch
	}

	result, err := run(ctx, span, part)
	span.Children = result.Children
	if t.plan.Kind == Audit {
		span.Findings = result.Proof
	}
	return result, err
}

func (t *task) fetch(ctx context.Context, span *store.Span, part *indexer.Part) (indexer.Result, error) {
	settings, err := t.liveSettings()
	if err != nil {
		return indexer.Result{}, err
	}
	settings.To = &span.To

	recorder, err := tapes.Append(t.tapePath())
	if err != nil {
		return indexer.Result{}, err
	}
	defer recorder.Close() // The end of the session has synced the tape.

	result, err := live.Backfill(ctx, live.Options{
		Nest:      t.nest,
		Data:      t.dataDir(),
		From:      &span.From,
		Part:      part,
		Settings:  settings,
		Transport: t.worker.Transport,
		Recorder:  recorder,
		Log:       t.log,
		Monitor:   t.worker.Status.traffic,
	})

	// The blocks were final for the worker that settled the job. The cause is
	// not wrapped, so that this does not count as the user's mistake.
	if errors.Is(err, indexer.ErrNotFinal) {
		err = fmt.Errorf("%w: its endpoints are behind: %s", errUnfit, err.Error())
	}
	return result, err
}

func (t *task) replay(ctx context.Context, span *store.Span, part *indexer.Part) (indexer.Result, error) {
	tape, err := t.tape(ctx, span.From, span.To)
	if err != nil {
		return indexer.Result{}, err
	}

	settings := t.worker.Settings
	settings.To = &span.To
	settings.Prove = t.plan.Prove
	result, err := replay.Backfill(ctx, replay.Options{
		Tape:     tape,
		Nest:     t.nest,
		Data:     t.dataDir(),
		From:     &span.From,
		Part:     part,
		Settings: settings,
		Log:      t.log,
		Strict:   t.plan.Kind == Audit,
	})

	hasRows := !t.plan.Searching && (err == nil || errors.Is(err, indexer.ErrUnresolved))
	if t.plan.Kind == Audit && hasRows {
		if err := t.checkParity(ctx, span, tape, part.Children); err != nil {
			return result, err
		}
	}
	return result, err
}

// checkParity holds an audited span's rows against the independent decoder's, and notes the checks in its record.
func (t *task) checkParity(ctx context.Context, span *store.Span, tape *tapes.Tape, children indexer.Lineage) error {
	dataset, err := segment.Open(vfs.Default, t.dataDir())
	if err != nil {
		return err
	}

	span.Checks, err = parity.BuiltinPart(ctx, tape, t.nest, dataset, children.Addresses(span.From))
	return err
}
