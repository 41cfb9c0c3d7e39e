package source

import (
	"slices"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

// maxListedChildren is the most children that are asked for by address. Past it, a template's
// logs are asked for by topic. Stored tapes cover the requests that follow from this number,
// so it is part of the tape format.
const maxListedChildren = 500

// maxBloomValues is the longest list that a bloom is tested for. A real block's bloom
// would suggest some value of a longer one anyway. Stored evidence follows from this number too.
const maxBloomValues = 500

// Interest is some events of one contract or template, from a block on and up to the contract's end.
type Interest struct {
	Contract *nest.Source
	Topics   []evm.Hash
	// Args narrows the logs by their other topics.
	Args  nest.Filter
	Start uint64
}

// AddEvent adds an event to the interests in one contract. Events share an interest if they have the same filter.
func AddEvent(interests []Interest, contract *nest.Source, topic evm.Hash, filters nest.Filters, start uint64) []Interest {
	if len(filters) == 0 {
		filters = nest.Filters{{}}
	}

	for _, args := range filters {
		i := slices.IndexFunc(interests, func(in Interest) bool { return in.Args.Compare(&args) == 0 })
		if i < 0 {
			i = len(interests)
			interests = append(interests, Interest{Contract: contract, Args: args, Start: start})
		}
		interests[i].Topics = append(interests[i].Topics, topic)
		interests[i].Start = min(interests[i].Start, start)
	}
	return interests
}

func (in *Interest) equals(other Interest) bool {
	return in.Contract == other.Contract && in.Start == other.Start && slices.Equal(in.Topics, other.Topics) && in.Args.Compare(&other.Args) == 0
}

// request returns the interest's request for some blocks, from any emitter.
func (in *Interest) request(from, to uint64) rpc.Filter {
	return rpc.Filter{From: from, To: to, Topics: slices.Clone(in.Topics), Args: in.Args}
}

// Selection is the logs that some interests ask for, given the children that are known.
// Its methods are safe for concurrent use while the children do not change.
type Selection struct {
	Interests []Interest
	Family    decode.Family

	// bits caches the bits that an address or a topic sets in a bloom.
	bits sync.Map
}

// Filters returns the requests for a range of blocks.
//
// What they ask about any one block only grows with the range's end, and shrinks with the
// nest. That lets a tape which was recorded with one window and nest answer for others.
func (s *Selection) Filters(from, to uint64) []rpc.Filter {
	var all, listed, anyEmitter []rpc.Filter
	for _, interest := range s.Interests {
		contract := interest.Contract
		first := max(from, interest.Start)
		last := min(to, contract.End)
		if first > last {
			continue
		}

		request := interest.request(first, last)
		request.Addresses = slices.Clone(contract.Addresses)
		switch {
		case contract.Template:
			all = append(all, s.childFilters(interest, first, last)...)
		case contract.AnyEmitter():
			anyEmitter = share(anyEmitter, request)
		case contract.HasFilters():
			// In a shared request, another contract's topics would bring back the logs that this one filters out.
			all = append(all, normalized(request))
		default:
			listed = share(listed, request)
		}
	}

	for _, shared := range slices.Concat(listed, anyEmitter) {
		all = append(all, normalized(shared))
	}
	return all
}

// share adds a request to some others. It widens one of them, if one has the same args and the same last block.
func share(requests []rpc.Filter, request rpc.Filter) []rpc.Filter {
	for i := range requests {
		shared := &requests[i]
		if canShare(shared, &request) {
			shared.From = min(shared.From, request.From)
			shared.Addresses = append(shared.Addresses, request.Addresses...)
			shared.Topics = append(shared.Topics, request.Topics...)
			return requests
		}
	}
	return append(requests, request)
}

func canShare(a, b *rpc.Filter) bool {
	return a.To == b.To && slices.EqualFunc(a.Args[:], b.Args[:], slices.Equal)
}

// childFilters lists a template's children up to the block that creates one too many, and asks by topic from there.
func (s *Selection) childFilters(interest Interest, from, to uint64) []rpc.Filter {
	known := s.Family[interest.Contract]
	children := known.Before(to + 1)
	if len(children) == 0 {
		return nil
	}
	from = max(from, children[0].Block)

	byTopicFrom := to + 1
	if interest.Contract.ByTopic {
		byTopicFrom = from
	} else if len(children) > maxListedChildren {
		byTopicFrom = max(from, children[maxListedChildren].Block)
	}

	listing := func(from, to uint64) rpc.Filter {
		f := interest.request(from, to)
		for _, child := range known.Before(to + 1) {
			f.Addresses = append(f.Addresses, child.Address)
		}
		return normalized(f)
	}

	var filters []rpc.Filter
	if from < byTopicFrom {
		filters = append(filters, listing(from, byTopicFrom-1))
	}
	if byTopicFrom <= to {
		byTopic := normalized(interest.request(byTopicFrom, to))
		// Some endpoints serve logs only of listed addresses.
		byTopic.Fallback = func() []rpc.Filter { return []rpc.Filter{listing(byTopicFrom, to)} }
		filters = append(filters, byTopic)
	}
	return filters
}

// JoinedFilters is Filters with fewer calls: it asks for a factory's logs together with its children's.
// That selects few strangers' logs, as long as no other contract is listed and none has filters or has ended.
func (s *Selection) JoinedFilters(n *nest.Nest, from, to uint64) []rpc.Filter {
	filters := s.Filters(from, to)
	isFactory := func(contract *nest.Source) bool {
		return slices.ContainsFunc(n.Factories, func(f *nest.Factory) bool { return f.Watch == contract })
	}
	listsOthers := slices.ContainsFunc(s.Interests, func(in Interest) bool { return !in.Contract.Template && !isFactory(in.Contract) })
	narrowed := slices.ContainsFunc(s.Interests, func(in Interest) bool { return in.Contract.HasFilters() || in.Contract.End < to })
	if len(filters) != 2 || listsOthers || narrowed || len(filters[0].Addresses) == 0 || len(filters[1].Addresses) == 0 {
		return filters
	}

	a, b := filters[0], filters[1]
	joined := normalized(rpc.Filter{
		From:      min(a.From, b.From),
		To:        max(a.To, b.To),
		Addresses: slices.Concat(a.Addresses, b.Addresses),
		Topics:    slices.Concat(a.Topics, b.Topics),
	})
	joined.Fallback = func() []rpc.Filter { return filters }
	return []rpc.Filter{joined}
}

// normalized sorts a filter's lists in place, and drops repeats.
func normalized(f rpc.Filter) rpc.Filter {
	slices.SortFunc(f.Addresses, evm.Address.Cmp)
	slices.SortFunc(f.Topics, evm.Hash.Cmp)
	f.Addresses = slices.Compact(f.Addresses)
	f.Topics = slices.Compact(f.Topics)
	return f
}

// Has reports whether a log is selected.
func (s *Selection) Has(log *evm.Log) bool {
	if log.NumTopics == 0 {
		return false
	}

	return slices.ContainsFunc(s.Interests, func(in Interest) bool {
		return log.Block >= in.Start && slices.Contains(in.Topics, log.Topics[0]) && in.Args.Matches(log) && s.Family.Has(in.Contract, &log.Address, log.Block)
	})
}

// MayBeIn reports whether a block with a bloom may have a selected log. An empty bloom rules nothing out.
// The answer depends on the block alone, so that a replay needs the same evidence whatever its windows.
func (s *Selection) MayBeIn(block uint64, bloom *evm.Bloom) bool {
	isEmpty := *bloom == evm.Bloom{}
	has := func(value []byte) bool { return isEmpty || bloom.Has(s.bitsOf(value)) }

	hasTopic := func(topic evm.Hash) bool { return has(topic[:]) }
	hasAddress := func(address evm.Address) bool { return has(address[:]) }

	return slices.ContainsFunc(s.Interests, func(in Interest) bool {
		if block < in.Start || block > in.Contract.End || !slices.ContainsFunc(in.Topics, hasTopic) {
			return false
		}
		for _, values := range in.Args {
			if !mayHaveOneOf(values, hasTopic) {
				return false
			}
		}
		if !in.Contract.Template {
			return mayHaveOneOf(in.Contract.Addresses, hasAddress)
		}

		children := s.Family[in.Contract].Before(block + 1)
		if len(children) > maxListedChildren {
			return true
		}
		return slices.ContainsFunc(children, func(child decode.Child) bool { return has(child.Address[:]) })
	})
}

// mayHaveOneOf tests a bloom for a list, of which an empty one stands for any value.
func mayHaveOneOf[T any](values []T, has func(T) bool) bool {
	return len(values) == 0 || len(values) > maxBloomValues || slices.ContainsFunc(values, has)
}

func (s *Selection) bitsOf(value []byte) evm.BloomBits {
	bits, known := s.bits.Load(string(value))
	if !known {
		bits, _ = s.bits.LoadOrStore(string(value), evm.BitsOf(value))
	}
	return bits.(evm.BloomBits)
}

// Filters returns a nest's requests for the logs of some blocks, before any child is known.
func Filters(n *nest.Nest, from, to uint64) []rpc.Filter {
	family := decode.NewFamily(n)
	selection := Selection{Interests: Of(n, family).Logs(), Family: family}
	return selection.Filters(from, to)
}

// AddressCount is how many addresses the selection lists, children aside.
func (s *Selection) AddressCount() (count int) {
	for _, interest := range s.Interests {
		count += len(interest.Contract.Addresses)
	}
	return count
}
