package fetch

import (
	"context"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// Discover adds to the family the children that are announced in the blocks from to to.
//
// It runs before any row is fetched. So a child's logs are asked for from the start of its
// creation block, even those that come before the event that announces it.
func (f *Fetcher) Discover(from, to uint64) error {
	watched := watchOrder(f.nest)

	// pending has the block from which each contract must still be searched.
	pending := map[*nest.Source]uint64{}
	for _, contract := range watched {
		pending[contract] = from
	}
	isPending := func(contract *nest.Source) bool {
		_, found := pending[contract]
		return found
	}

	for len(pending) > 0 {
		contract := watched[slices.IndexFunc(watched, isPending)]
		found, err := f.search(contract, pending[contract], to, f.options.Discovering)
		if err != nil {
			return err
		}
		delete(pending, contract)

		// New children may be factories themselves.
		for template, children := range found {
			first, changed := f.options.Family[template].Add(children)
			if changed && slices.Contains(watched, template) && (!isPending(template) || first < pending[template]) {
				pending[template] = first
			}
		}
	}
	return nil
}

// watchOrder lists the contracts and templates that announce children, parents first.
// So each is searched once, unless factories form a cycle.
func watchOrder(n *nest.Nest) []*nest.Source {
	var watched []*nest.Source
	for _, factory := range n.Factories {
		if !slices.Contains(watched, factory.Watch) {
			watched = append(watched, factory.Watch)
		}
	}

	// No chain of factories is longer than their number.
	depth := map[*nest.Source]int{}
	for range n.Factories {
		for _, factory := range n.Factories {
			depth[factory.Template] = max(depth[factory.Template], depth[factory.Watch]+1)
		}
	}

	slices.SortStableFunc(watched, func(a, b *nest.Source) int { return depth[a] - depth[b] })
	return watched
}

// announcements is children by their template.
type announcements map[*nest.Source][]decode.Child

// searchedWindow is what one window of a search found.
type searchedWindow struct {
	found    announcements
	evidence *evidence
}

// search returns the children that one contract or template announces in some blocks. report may be nil.
func (f *Fetcher) search(watch *nest.Source, from, to uint64, report func(Progress)) (announcements, error) {
	factories := slices.DeleteFunc(slices.Clone(f.nest.Factories), func(x *nest.Factory) bool { return x.Watch != watch })
	selection := &source.Selection{Family: f.options.Family}
	start := factories[0].Start
	for _, factory := range factories {
		selection.Interests = source.AddEvent(selection.Interests, watch, factory.Event.ID, factory.Filters, factory.Start)
		start = min(start, factory.Start)
	}
	from = max(from, start)

	all := announcements{}
	var earlier *evidence

	s := newScan[searchedWindow](f, true)
	s.fetch = func(from, to uint64) (searchedWindow, int, error) {
		return f.searchWindow(selection, factories, from, to)
	}
	s.deliver = func(through uint64, w searchedWindow) error {
		if w.evidence != nil {
			if err := f.Findings.take(earlier, w.evidence, to, f.options.SearchOnly); err != nil {
				return err
			}
			earlier = w.evidence
		}

		for template, children := range w.found {
			all[template] = append(all[template], children...)
		}
		if report != nil && !f.atHead {
			report(Progress{Discovering: watch.Name, From: from, To: to, Next: through + 1})
		}
		return nil
	}
	return all, s.run(from, to)
}

func (f *Fetcher) searchWindow(selection *source.Selection, factories []*nest.Factory, from, to uint64) (searchedWindow, int, error) {
	w := searchedWindow{found: announcements{}}
	var logs rpc.Logs
	err := f.untilAgreed(from, to, func() (err error) {
		logs, w.evidence, err = f.logs(selection, from, to, false)
		return err
	})
	if err != nil || len(logs.Logs) == 0 {
		return w, logs.Bytes, err
	}

	var undated []uint64
	f.loop.Offload(func(context.Context) {
		for _, factory := range factories {
			children := f.options.Family.Announced(factory, logs.Logs)
			w.found[factory.Template] = append(w.found[factory.Template], children...)
		}
		if f.nest.Timestamps && w.evidence == nil {
			undated = undatedBlocks(f.sources.KeepLogs(logs.Logs))
		}
		logs.Release()
	})

	// A replay uses the latest logs also for rows that were stored before, so the tape must be able to date them.
	resume := f.options.Settings.Resume
	undated = slices.DeleteFunc(undated, func(block uint64) bool { return block < resume.First || block >= resume.Next })
	_, err = f.Clients.Chain.Blocks(undated, false, 0)
	return w, logs.Bytes, err
}
