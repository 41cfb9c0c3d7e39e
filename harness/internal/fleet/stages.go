package fleet

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// This file holds the activities that come before, between and after a job's stages.

const (
	// recordsAtOnce bounds how many records are in memory.
	recordsAtOnce = 512
	// maxUnresolved is how many spans' missing documents a result names.
	maxUnresolved = 10
)

// settle fixes a job's range. That takes in all that the store has, so that whatever is lost there is rebuilt.
func (t *task) settle(ctx context.Context) (plan, error) {
	p := t.plan
	p.Area = p.Store
	if p.Kind == Audit {
		p.Area += "/" + path.Join(store.AuditsFolder, p.Run)
	}

	existing, err := t.worker.Server.At(p.Area).Existing(ctx, t.nest, string(p.Kind), p.From)
	if err != nil {
		return p, err
	}
	switch {
	case existing != nil:
		p.First = existing.FromBlock
		p.Last = existing.SealedThrough
	case p.From != nil:
		p.First = *p.From
	default:
		p.First = t.nest.FirstBlock()
	}

	last, err := t.lastBlock(ctx, p.First)
	if err != nil {
		return p, err
	}
	p.Last = max(p.Last, last)
	p.SpanBlocks = t.nest.Seal.Span

	// Children from before the first block count too.
	p.SearchFrom = t.nest.FirstBlock()
	p.Searching = len(t.nest.Factories) > 0 && p.SearchFrom <= p.Last
	return p, indexer.CheckSpans(t.nest, min(p.start(), p.First), p.Last)
}

// lastBlock returns the last block that the job asks for. A live job's must be final.
func (t *task) lastBlock(ctx context.Context, first uint64) (uint64, error) {
	if t.plan.Kind != Live {
		last := *t.plan.To
		if last < first {
			return 0, fmt.Errorf("%w: the range would end at block %d, before its first block %d", indexer.ErrSettings, last, first)
		}
		return last, nil
	}

	settings, err := t.liveSettings()
	if err != nil {
		return 0, err
	}
	settings.To = t.plan.To
	settings.Resume = indexer.Resume{First: first, Next: first}
	return live.LastBlock(ctx, live.Options{Nest: t.nest, Settings: settings, Transport: t.worker.Transport, Log: t.log})
}

// readRecords passes the records of some spans to take, in order.
func readRecords(ctx context.Context, area *store.Store, entries []store.Entry, take func(*store.Span)) error {
	for chunk := range slices.Chunk(entries, recordsAtOnce) {
		spans := make([]*store.Span, len(chunk))
		err := store.Each(ctx, len(chunk), func(ctx context.Context, i int) (err error) {
			spans[i], err = area.Span(ctx, chunk[i].Record)
			return err
		})
		if store.IsLost(err) {
			return fmt.Errorf("%w: %w; run the command again to rebuild it", segment.ErrDamaged, err)
		}
		if err != nil {
			return err
		}

		for _, span := range spans {
			take(span)
		}
	}
	return nil
}

// gather ends a round of the search, and returns the plan of the next stage.
func (t *task) gather(ctx context.Context) (plan, error) {
	p := t.plan
	before, err := t.knownChildren(ctx)
	if err != nil {
		return p, err
	}

	found := indexer.Lineage{}
	err = readRecords(ctx, t.area, p.entries(), func(span *store.Span) {
		for template, children := range span.Children {
			found[template] = append(found[template], children...)
		}
	})
	if err != nil {
		return p, err
	}
	found = found.Settled()

	// Another round is needed if this one found children that can have children.
	// Within one span, though, a single search goes to any depth.
	watchesNewChildren := func(factory *nest.Factory) bool {
		return factory.Watch.Template && !slices.Equal(found[factory.Watch.Name], before[factory.Watch.Name])
	}
	p.Searching = p.spans() > 1 && slices.ContainsFunc(t.nest.Factories, watchesNewChildren)
	if p.Searching {
		p.Round++
	}

	children, err := t.area.PutInput(ctx, found)
	p.Children = &children
	return p, err
}

// commit joins the spans into one manifest.
func (t *task) commit(ctx context.Context) (Result, error) {
	result := Result{Store: t.plan.Area}
	manifest := segment.NewManifest(t.nest, t.plan.First)
	index := store.Index{Origin: string(t.plan.Kind), Nest: t.plan.Nest, Children: t.plan.Children}

	err := readRecords(ctx, t.area, t.plan.entriesOfAllStages(), func(span *store.Span) {
		index.Spans = append(index.Spans, span.Entry)
		if span.Manifest != nil {
			manifest.Append(span.Manifest)
		}
		if span.Unresolved != "" && len(result.Unresolved) < maxUnresolved {
			result.Unresolved = append(result.Unresolved, span.Unresolved)
		}
	})
	if err != nil {
		return result, err
	}

	standing, err := t.area.Commit(ctx, t.nest, manifest, index)
	if err != nil {
		return result, err
	}
	result.Summary = standing.Summary()
	return result, t.endLease(ctx)
}

// abandon clears up after a job that has failed. A backfill's spans stay, for the next one.
func (t *task) abandon(ctx context.Context) (done bool, err error) {
	if t.plan.Kind == Audit && t.plan.Area != "" {
		err = t.area.Clear(ctx)
	}
	return true, errors.Join(err, t.endLease(ctx))
}

func (t *task) endLease(ctx context.Context) error {
	// This stops the renewals, one of which could otherwise come after the end.
	t.close()
	return t.home.EndLease(ctx, t.plan.Run)
}
