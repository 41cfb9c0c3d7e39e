package fleet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// settle fixes a job's range. It takes in all that the store has, so that whatever is lost there is rebuilt.
func (t *task) settle(ctx context.Context) (p plan, err error) {
	p = t.plan
	if p.Area = p.Store; p.Kind == Audit {
		p.Area += "/" + path.Join(store.AuditsFolder, p.Run)
	}
	existing, err := t.Server.At(p.Area).Existing(ctx, t.nest, string(p.Kind), p.From)
	if err != nil {
		return p, err
	}
	switch p.First = t.nest.FirstBlock(); {
	case existing != nil:
		p.First, p.Last = existing.FromBlock, existing.SealedThrough
	case p.From != nil:
		p.First = *p.From
	}
	last, err := t.lastBlock(ctx, p.First)
	if err != nil {
		return p, err
	}
	p.Last, p.SpanBlocks, p.SearchFrom = max(p.Last, last), t.nest.Seal.Span, t.nest.FirstBlock()
	p.Searching = len(t.nest.Factories) > 0 && p.SearchFrom <= p.Last
	return p, ingest.CheckSpans(t.nest, min(p.start(), p.First), p.Last)
}

func (t *task) lastBlock(ctx context.Context, first uint64) (_ uint64, err error) {
	o := live.Options{Nest: t.nest, Transport: t.Transport, Log: t.log}
	if t.Kind != Live && *t.To < first {
		return 0, fmt.Errorf("%w: the range would end at block %d, before its first block %d; change --from or --to", ingest.ErrSettings, *t.To, first)
	} else if t.Kind != Live {
		return *t.To, nil
	} else if o.Settings, err = t.settings(); err != nil {
		return 0, err
	}
	o.Settings.To, o.Settings.Resume = t.To, ingest.Resume{First: first, Next: first}
	return live.LastBlock(ctx, o)
}

// records passes on the records of some spans, in order.
func records(ctx context.Context, area *store.Store, n int, name func(i int) string, take func(*store.Span) error) error {
	const chunk = 512
	for first := 0; first < n; first += chunk {
		spans := make([]*store.Span, min(chunk, n-first))
		err := store.Each(ctx, len(spans), func(ctx context.Context, i int) (err error) {
			spans[i], err = area.Span(ctx, name(first+i))
			return err
		})
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, store.ErrDamaged) {
			return fmt.Errorf("%w: %w; run the command again to rebuild it", segment.ErrDamaged, err)
		}
		for i := 0; i < len(spans) && err == nil; i++ {
			err = take(spans[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *task) records(ctx context.Context, p plan, take func(*store.Span) error) error {
	return records(ctx, t.area, p.spans(), func(i int) string { return p.entry(i).Record }, take)
}

// gather ends a round of the search. Another follows if it found children that can have children.
func (t *task) gather(ctx context.Context) (p plan, err error) {
	p = t.plan
	before, err := t.lineage(ctx)
	found := ingest.Lineage{}
	if err == nil {
		err = t.records(ctx, p, func(span *store.Span) error {
			for template, children := range span.Children {
				found[template] = append(found[template], children...)
			}
			return nil
		})
	}
	if err != nil {
		return p, err
	}
	found = found.Settled()
	if p.Searching = false; p.Last/p.SpanBlocks > p.SearchFrom/p.SpanBlocks { // within one span, a search goes to any depth
		for _, factory := range t.nest.Factories {
			p.Searching = p.Searching || factory.Watch.Template && !slices.Equal(found[factory.Watch.Name], before[factory.Watch.Name])
		}
	}
	if p.Searching {
		p.Round++
	}
	children, err := t.area.PutInput(ctx, found)
	p.Children = &children
	return p, err
}

// commit joins the spans into one manifest.
func (t *task) commit(ctx context.Context) (result Result, err error) {
	const mostNamed = 10
	m, index := segment.NewManifest(t.nest, t.First), store.Index{Origin: string(t.Kind), Nest: t.Nest, Children: t.Children}
	take := func(span *store.Span) error {
		if index.Spans = append(index.Spans, span.Entry); span.Manifest != nil {
			m.Append(span.Manifest)
		}
		if span.Unresolved != "" && len(result.Unresolved) < mostNamed {
			result.Unresolved = append(result.Unresolved, span.Unresolved)
		}
		return nil
	}
	search := t.plan
	for search.Searching, search.Round = true, 0; t.Children != nil && search.Round <= t.Round && err == nil; search.Round++ {
		err = t.records(ctx, search, take)
	}
	if err == nil {
		err = t.records(ctx, t.plan, take)
	}
	if err == nil {
		m, err = t.area.Commit(ctx, t.nest, m, index)
	}
	if err != nil {
		return result, err
	}
	result.Summary, result.Store = m.Summary(), t.Area
	return result, t.endLease(ctx)
}

func (t *task) endLease(ctx context.Context) error {
	t.close() // or the lease might be renewed after its end
	return t.home.EndLease(ctx, t.Run)
}

// abandon clears up after a job that has failed. A backfill's spans stay, for the next one.
func (t *task) abandon(ctx context.Context) (done bool, err error) {
	if t.Kind == Audit && t.Area != "" {
		err = t.area.Clear(ctx)
	}
	return true, errors.Join(err, t.endLease(ctx))
}
