package ingest

import (
	"context"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// discover finds the children announced in the blocks from to to. It runs
// before any row is fetched, so a child's logs are asked for from the start of
// its creation block, even those that come before the event that announces it.
func (f *fetcher) discover(from, to uint64) error {
	watched := watchOrder(f.nest)
	pending := map[*nest.Source]uint64{} // the block from which each must be searched
	for _, s := range watched {
		pending[s] = from
	}
	for len(pending) > 0 {
		s := watched[slices.IndexFunc(watched, func(s *nest.Source) bool { _, ok := pending[s]; return ok })]
		found, err := f.search(s, pending[s], to)
		if err != nil {
			return err
		}
		delete(pending, s)
		for template, children := range found {
			first, changed := f.family[template].Add(children)
			if earlier, waiting := pending[template]; changed && slices.Contains(watched, template) && (!waiting || first < earlier) {
				pending[template] = first
			}
		}
	}
	return nil
}

// watchOrder lists the sources that factories watch, parents before children,
// so that each is searched once unless factories form a cycle.
func watchOrder(n *nest.Nest) (watched []*nest.Source) {
	depth := map[*nest.Source]int{}
	for _, outer := range n.Factories {
		if !slices.Contains(watched, outer.Watch) {
			watched = append(watched, outer.Watch)
		}
		for _, factory := range n.Factories {
			depth[factory.Template] = max(depth[factory.Template], depth[factory.Watch]+1)
		}
	}
	slices.SortStableFunc(watched, func(a, b *nest.Source) int { return depth[a] - depth[b] })
	return watched
}

type announcements map[*nest.Source][]decode.Child

func (f *fetcher) search(watch *nest.Source, from, to uint64) (announcements, error) {
	factories := slices.DeleteFunc(slices.Clone(f.nest.Factories), func(x *nest.Factory) bool { return x.Watch != watch })
	wanted := interest{source: watch, start: factories[0].Start}
	for _, factory := range factories {
		wanted.topics, wanted.start = append(wanted.topics, factory.Event.ID), min(wanted.start, factory.Start)
	}
	from, all := max(from, wanted.start), announcements{}
	s := newScan[announcements](f)
	s.fetch = func(from, to uint64) (announcements, int, error) {
		logs, err := f.client.AllLogs(filters([]interest{wanted}, f.family, from, to))
		if err != nil || len(logs.Logs) == 0 {
			return nil, 0, err
		}
		found := announcements{}
		f.loop.Offload(func(context.Context) {
			for _, factory := range factories {
				found[factory.Template] = append(found[factory.Template], f.family.Announced(factory, logs.Logs)...)
			}
			logs.Release()
		})
		return found, logs.Bytes, nil
	}
	s.deliver = func(through uint64, found announcements) error {
		for template, children := range found {
			all[template] = append(all[template], children...)
		}
		f.report(Progress{Discovering: watch.Name, From: from, To: to, Next: through + 1})
		return nil
	}
	return all, s.run(from, to)
}
