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
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// sendEvery is how often a span's finished cuts are uploaded while the rest is built.
const sendEvery = 200 * time.Millisecond

func (t *task) data() string     { return filepath.Join(t.dir, "data") }
func (t *task) tapePath() string { return filepath.Join(t.dir, "span.tape") }

// span builds some blocks as a dataset of their own, or searches them, unless the store has that already.
func (t *task) span(ctx context.Context, e store.Entry) (built, error) {
	children, err := t.lineage(ctx)
	if err != nil {
		return built{}, err
	}
	old, err := t.earlier(ctx, e, children)
	if err != nil {
		return built{}, err
	}
	if old != nil && old.To == e.To && old.Unresolved == "" {
		t.Status.spans.WithLabelValues("reused").Inc()
		return built{e.Record, Work{Reused: 1}}, nil
	}
	if old != nil { // it goes on as a local backfill would, so that no document is lost
		if err = t.area.Checkout(ctx, old.Manifest, t.data()); err == nil && old.Tape != nil {
			err = t.area.Download(ctx, *old.Tape, t.tapePath())
		}
		if t.Prove = old.Proven; err != nil {
			return built{}, err
		}
	}
	e.Proven = t.Prove
	span, sender := &store.Span{Entry: e, Given: children.Fingerprint(t.toldBelow(e))}, &store.Sender{Store: t.area, Dir: t.data()}
	stop := every(ctx, sendEvery, func(ctx context.Context) {
		if old == nil && !t.Searching {
			_, _, _ = sender.Send(ctx) // the last call makes up for any that fails
		}
	})
	result, err := t.index(ctx, span, &ingest.Part{Children: children, Below: t.toldBelow(e), SearchOnly: t.Searching})
	if stop(); errors.Is(err, ingest.ErrUnresolved) {
		span.Unresolved, err = t.withoutServers(err.Error()), nil
	}
	if err == nil {
		err = t.keep(ctx, span, sender)
	}
	if err != nil {
		return built{}, err
	}
	t.Status.spans.WithLabelValues("built").Inc()
	t.Status.rows.Add(float64(result.NewRows))
	return built{e.Record, Work{Built: 1, NewRows: result.NewRows}}, nil
}

// toldBelow is the block below which a span is told the children, and does not search for them.
func (t *task) toldBelow(e store.Entry) uint64 {
	if t.Searching {
		return e.From
	}
	return e.To + 1
}

// earlier returns what the store has of a span, whole or its start, if this job can build on that.
func (t *task) earlier(ctx context.Context, e store.Entry, children ingest.Lineage) (*store.Span, error) {
	old, err := t.area.IntactSpan(ctx, e.Record)
	if old == nil && err == nil && t.Kind == Live && !t.Searching {
		old, err = t.area.ShorterSpan(ctx, e)
	}
	if old == nil || err != nil || t.Prove && !old.Proven || old.Given != children.Fingerprint(t.toldBelow(old.Entry)) {
		return nil, err
	}
	return old, nil
}

func (t *task) keep(ctx context.Context, span *store.Span, sender *store.Sender) (err error) {
	if span.Unresolved != "" { // another job may have done better meanwhile
		if other, err := t.area.IntactSpan(ctx, span.Record); err != nil || other != nil && other.Unresolved == "" && other.Proven == span.Proven {
			return err
		}
	}
	if !t.Searching {
		if span.Manifest, span.Files, err = sender.Send(ctx); err != nil {
			return err
		}
	}
	if t.Kind == Live {
		tape, err := t.area.PutTape(ctx, fmt.Sprintf("%010d-%010d", span.From, span.To), t.tapePath())
		if span.Tape = &tape; err != nil {
			return err
		}
	}
	return t.area.PutSpan(ctx, span)
}

// index runs the pipeline of a local backfill, given the children that it would have found before.
func (t *task) index(ctx context.Context, span *store.Span, part *ingest.Part) (result ingest.Result, err error) {
	if t.Kind == Live {
		result, err = t.fetch(ctx, span, part)
	} else {
		result, err = t.replay(ctx, span, part)
	}
	if span.Children = result.Children; t.Kind == Audit {
		span.Findings = result.Proof
	}
	return result, err
}

func (t *task) fetch(ctx context.Context, span *store.Span, part *ingest.Part) (result ingest.Result, err error) {
	o := live.Options{Nest: t.nest, Data: t.data(), From: &span.From, Part: part, Transport: t.Transport, Log: t.log, Monitor: t.Status}
	if o.Settings, err = t.settings(); err != nil {
		return result, err
	}
	o.Settings.To = &span.To
	if o.Recorder, err = tapes.Append(t.tapePath()); err != nil {
		return result, err
	}
	defer o.Recorder.Close() // End has synced it
	if result, err = live.Backfill(ctx, o); errors.Is(err, ingest.ErrNotFinal) {
		err = fmt.Errorf("%w: its endpoints are behind: %s", errUnfit, err.Error())
	}
	return result, err
}

func (t *task) replay(ctx context.Context, span *store.Span, part *ingest.Part) (result ingest.Result, err error) {
	o := replay.Options{Nest: t.nest, Data: t.data(), From: &span.From, Part: part, Settings: t.Settings, Log: t.log, Strict: t.Kind == Audit}
	o.Settings.To, o.Settings.Prove = &span.To, t.Prove
	if o.Tape, err = t.tape(ctx, span.From, span.To); err != nil {
		return result, err
	}
	result, err = replay.Backfill(ctx, o)
	if err != nil && !errors.Is(err, ingest.ErrUnresolved) || t.Kind != Audit || t.Searching {
		return result, err
	}
	d, parityErr := segment.Open(vfs.Default, t.data())
	if parityErr == nil {
		span.Checks, parityErr = parity.BuiltinPart(ctx, o.Tape, t.nest, d, part.Children.Addresses(span.From))
	}
	if parityErr != nil {
		return result, parityErr
	}
	return result, err
}
