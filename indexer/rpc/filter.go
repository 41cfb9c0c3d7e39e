package rpc

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"sort"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Filter selects logs. An empty list matches any value.
type Filter struct {
	From, To uint64
	// Addresses is sorted.
	Addresses []evm.Address
	// Topics lists the first topics that match, and Args the second to fourth. Each list of Args is sorted.
	Topics []evm.Hash
	Args   [3][]evm.Hash

	// Fallback, if set, returns other filters that select every log that is really wanted.
	// They are asked for if this one is not served.
	Fallback func() []Filter

	// hash, if set, names the filter's one block.
	hash *evm.Hash
}

// filterOf returns the narrowest filter that selects a log, over some blocks.
func filterOf(log *evm.Log, from, to uint64) Filter {
	f := Filter{From: from, To: to, Addresses: []evm.Address{log.Address}, Topics: []evm.Hash{log.Topics[0]}}
	for i := 1; i < int(log.NumTopics); i++ {
		f.Args[i-1] = []evm.Hash{log.Topics[i]}
	}
	return f
}

// over returns the same selection over other blocks.
func (f Filter) over(from, to uint64) Filter {
	f.From = from
	f.To = to
	f.Fallback = nil
	return f
}

// LongList is the number of values above which a filter's text takes tens of kilobytes.
const LongList = 1000

func (f Filter) isLong() bool {
	return len(f.Addresses)+len(f.Args[0])+len(f.Args[1])+len(f.Args[2]) > LongList
}

func (f *Filter) width() uint64 { return f.To - f.From + 1 }

func (f *Filter) String() string {
	if f.From == f.To {
		return fmt.Sprintf("eth_getLogs for block %d", f.From)
	}
	return fmt.Sprintf("eth_getLogs for blocks %d to %d", f.From, f.To)
}

// topicSets returns the topics by position, without the positions at the end that match anything.
func (f *Filter) topicSets() [][]evm.Hash {
	sets := [][]evm.Hash{f.Topics, f.Args[0], f.Args[1], f.Args[2]}
	for len(sets) > 0 && len(sets[len(sets)-1]) == 0 {
		sets = sets[:len(sets)-1]
	}
	return sets
}

// Params is the JSON of the call's parameters. It is spelt out here, because
// encoding/json takes several times as long over a list of addresses.
func (f *Filter) Params() []byte {
	text := make([]byte, 0, 256+len(f.Addresses)*(2*addressLength+len(`"0x",`)))
	if f.hash == nil {
		text = fmt.Appendf(text, `[{"fromBlock":"%#x","toBlock":"%#x"`, f.From, f.To)
	} else {
		text = fmt.Appendf(text, `[{"blockHash":"%s"`, f.hash.Hex())
	}

	if len(f.Addresses) > 0 {
		text = append(text, `,"address":`...)
		text = appendHexList(text, f.Addresses)
	}

	if sets := f.topicSets(); len(sets) > 0 {
		topics, _ := json.Marshal(sets) // Hashes always marshal.
		text = fmt.Appendf(text, `,"topics":%s`, topics)
	}
	return append(text, "}]"...)
}

func appendHexList(text []byte, addresses []evm.Address) []byte {
	separator := byte('[')
	for i := range addresses {
		text = append(text, separator, '"')
		text = rows.AppendHex(text, addresses[i][:])
		text = append(text, '"')
		separator = ','
	}
	return append(text, ']')
}

// matches reports whether the filter selects a log, whatever its block.
func (f *Filter) matches(log *evm.Log) bool {
	if log.NumTopics == 0 || len(f.Topics) > 0 && !slices.Contains(f.Topics, log.Topics[0]) {
		return false
	}
	for i, values := range f.Args {
		if len(values) == 0 {
			continue
		}
		_, listed := slices.BinarySearchFunc(values, log.Topics[i+1], evm.Hash.Cmp)
		if !listed || i+1 >= int(log.NumTopics) {
			return false
		}
	}

	if len(f.Addresses) <= 4 {
		return len(f.Addresses) == 0 || slices.Contains(f.Addresses, log.Address)
	}
	return hasAddress(f.Addresses, &log.Address)
}

// hasAddress searches a sorted list. It runs for every log, so it goes by the first eight bytes, which compare as one number.
func hasAddress(sorted []evm.Address, address *evm.Address) bool {
	prefix := binary.BigEndian.Uint64(address[:])
	i := sort.Search(len(sorted), func(i int) bool {
		other := binary.BigEndian.Uint64(sorted[i][:])
		return other > prefix || other == prefix && bytes.Compare(sorted[i][8:], address[8:]) >= 0
	})
	return i < len(sorted) && sorted[i] == *address
}

// bloomTest returns a function that reports whether a bloom may hold a log that the filter selects.
func (f *Filter) bloomTest() func(*evm.Bloom) bool {
	sets := make([][]evm.BloomBits, 5)
	for _, address := range f.Addresses {
		sets[0] = append(sets[0], evm.BitsOf(address[:]))
	}
	for i, topics := range f.topicSets() {
		for _, topic := range topics {
			sets[i+1] = append(sets[i+1], evm.BitsOf(topic[:]))
		}
	}

	return func(bloom *evm.Bloom) bool {
		for _, set := range sets {
			if len(set) > 0 && !slices.ContainsFunc(set, bloom.Has) {
				return false
			}
		}
		return true
	}
}

// byAddresses splits the filter into ones with at most a number of addresses.
func (f *Filter) byAddresses(most int) []Filter {
	var parts []Filter
	for addresses := range slices.Chunk(f.Addresses, most) {
		part := f.over(f.From, f.To)
		part.Addresses = addresses
		parts = append(parts, part)
	}
	return parts
}

// halves splits one of the filter's lists. It returns nil if none has more than one value.
func (f *Filter) halves() []Filter {
	left := f.over(f.From, f.To)
	right := left
	addresses, topics := len(f.Addresses), len(f.Topics)

	// Addresses are split first, unless the topics far outnumber them.
	if addresses > 1 && addresses >= topics/8 {
		left.Addresses, right.Addresses = f.Addresses[:addresses/2], f.Addresses[addresses/2:]
		return []Filter{left, right}
	}
	if topics > 1 {
		left.Topics, right.Topics = f.Topics[:topics/2], f.Topics[topics/2:]
		return []Filter{left, right}
	}

	for i, values := range f.Args {
		if len(values) > 1 {
			left.Args[i], right.Args[i] = values[:len(values)/2], values[len(values)/2:]
			return []Filter{left, right}
		}
	}
	return nil
}
