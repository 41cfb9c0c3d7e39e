package ingest

import (
	"context"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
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
	type searched struct {
		found    announcements
		evidence *evidence
	}
	s := newScan[searched](f)
	s.ends = func(window searched) *evidence { return window.evidence }
	s.fetch = func(from, to uint64) (window searched, bytes int, err error) {
		var logs rpc.Logs
		err = f.untilAgreed(from, to, func() (err error) {
			logs, window.evidence, err = f.logsOf([]interest{wanted}, from, to, false)
			return err
		})
		var undated []uint64
		if window.found = (announcements{}); err == nil && len(logs.Logs) > 0 {
			f.loop.Offload(func(context.Context) {
				for _, factory := range factories {
					window.found[factory.Template] = append(window.found[factory.Template], f.family.Announced(factory, logs.Logs)...)
				}
				if f.nest.Timestamps && window.evidence == nil {
					undated = undatedBlocks(f.events.Wanted(logs.Logs))
				}
				logs.Release()
			})
		}
		// A replay takes these logs for rows that were stored before, so the tape must be able to date them.
		undated = slices.DeleteFunc(undated, func(block uint64) bool { return block < f.settings.Resume.First || block >= f.settings.Resume.Next })
		if len(undated) > 0 {
			_, err = f.client.Blocks(undated, false, 0)
		}
		return window, logs.Bytes, err
	}
	s.deliver = func(through uint64, window searched) error {
		for template, children := range window.found {
			all[template] = append(all[template], children...)
		}
		f.report(Progress{Discovering: watch.Name, From: from, To: to, Next: through + 1})
		return nil
	}
	err := s.run(from, to)
	return all, err
}
