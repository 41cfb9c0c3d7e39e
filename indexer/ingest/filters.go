package ingest

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// maxListedChildren is the most children asked for by address; past it, a
// template's logs are asked for by topic. Stored tapes cover the requests that
// follow from this number, so it is part of the tape format.
const maxListedChildren = 500

// interest is some events of one source, from a block on.
type interest struct {
	source *nest.Source
	topics []evm.Hash
	start  uint64
}

func eventInterests(n *nest.Nest) (interests []interest) {
	for _, s := range n.Sources {
		wanted := interest{source: s, start: s.Start}
		for _, event := range s.Events {
			wanted.topics = append(wanted.topics, event.ID)
		}
		if len(wanted.topics) > 0 {
			interests = append(interests, wanted)
		}
	}
	return interests
}

// filters returns the requests for a window. What they ask about any one block
// only grows with the window's end, and shrinks with the nest, which lets a
// tape recorded with one window and nest answer for others.
func filters(interests []interest, family decode.Family, from, to uint64) (all []rpc.Filter) {
	var listed, anywhere rpc.Filter
	for _, in := range interests {
		first := max(from, in.start)
		switch s := in.source; {
		case first > to:
		case s.Template:
			children := family[s].Before(to + 1)
			if len(children) == 0 {
				continue
			}
			first = max(first, children[0].Block)
			byTopic := to + 1
			if s.ByTopic {
				byTopic = first
			} else if len(children) > maxListedChildren {
				byTopic = max(first, children[maxListedChildren].Block)
			}
			if first < byTopic {
				own := rpc.Filter{From: first, To: byTopic - 1, Topics: slices.Clone(in.topics)}
				for _, child := range family[s].Before(byTopic) {
					own.Addresses = append(own.Addresses, child.Address)
				}
				all = append(all, own)
			}
			if byTopic <= to {
				all = append(all, rpc.Filter{From: byTopic, To: to, Topics: slices.Clone(in.topics)})
			}
		case s.Address == nil:
			widen(&anywhere, in.topics, first, to)
		default:
			widen(&listed, in.topics, first, to)
			listed.Addresses = append(listed.Addresses, *s.Address)
		}
	}
	all = slices.DeleteFunc(append(all, listed, anywhere), func(f rpc.Filter) bool { return len(f.Topics) == 0 })
	for i := range all {
		f := &all[i]
		slices.SortFunc(f.Addresses, evm.Address.Cmp)
		slices.SortFunc(f.Topics, evm.Hash.Cmp)
		f.Addresses, f.Topics = slices.Compact(f.Addresses), slices.Compact(f.Topics)
	}
	return all
}

// Filters returns a nest's requests for some blocks, before any child is known.
func Filters(n *nest.Nest, from, to uint64) []rpc.Filter {
	return filters(eventInterests(n), decode.NewFamily(n), from, to)
}

func widen(f *rpc.Filter, topics []evm.Hash, from, to uint64) {
	if len(f.Topics) == 0 || from < f.From {
		f.From = from
	}
	f.To, f.Topics = to, append(f.Topics, topics...)
}
