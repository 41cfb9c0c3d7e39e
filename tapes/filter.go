package tapes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
)

const maxTopics = 4

// selection is the logs that a filter matches, blocks aside: for the address
// and each topic, a sorted set of lower-case values, or nil for any.
type selection struct {
	sets [1 + maxTopics][]string
	// topics is the fewest topics that a log must have.
	topics int
}

// logFilter is the argument of an eth_getLogs call over numbered blocks, or for the block with a hash.
type logFilter struct {
	selection
	from, to uint64
	hash     string
}

// logFilter is not ok for any other call, or for one that names its blocks by tags.
func (c Call) logFilter() (f logFilter, ok bool) {
	if c.Method != "eth_getLogs" {
		return f, false
	}
	p, ok := readFilterParams(c.Params)
	if !ok {
		return f, false
	}

	if p.BlockHash != nil {
		f.hash = c.blockHash()
		ok = f.hash != "" && p.FromBlock == nil && p.ToBlock == nil
	} else {
		var hasFrom, hasTo bool
		f.from, hasFrom = parseQuantity(p.FromBlock)
		f.to, hasTo = parseQuantity(p.ToBlock)
		ok = hasFrom && hasTo && f.from <= f.to
	}
	f.topics = len(p.Topics)
	if !ok || f.topics > maxTopics {
		return f, false
	}

	for i, raw := range append([][]byte{p.Address}, p.Topics...) {
		f.sets[i], ok = longSets.parse(raw)
		if !ok {
			return f, false
		}
	}
	return f, true
}

// filterParams is the members of a filter, as text. One that is missing is nil.
type filterParams struct {
	FromBlock, ToBlock, BlockHash, Address []byte
	Topics                                 [][]byte
}

// readFilterParams takes apart the valid JSON of a call's parameters, which must be one object.
// A filter may list hundreds of addresses, which encoding/json would pass over twice.
func readFilterParams(params []byte) (p filterParams, ok bool) {
	var objects [][]byte
	for _, object := range elements(params) {
		objects = append(objects, object)
	}
	if len(objects) != 1 || params[0] != '[' || objects[0][0] != '{' {
		return p, false
	}

	for key, text := range members(objects[0]) {
		switch key {
		case "fromblock":
			p.FromBlock = text
		case "toblock":
			p.ToBlock = text
		case "address":
			p.Address = text
		case "blockhash":
			if !isNull(text) {
				p.BlockHash = text
			}
		case "topics":
			if text[0] != '[' && !isNull(text) {
				return p, false
			}
			for _, topic := range elements(text) {
				p.Topics = append(p.Topics, topic)
			}
		}
	}
	return p, true
}

// setCache remembers long lists by their text. A client sends the same ones with every window.
type setCache struct {
	mu    sync.Mutex
	sets  map[string][]string
	bytes int
}

var longSets setCache

// parse is parseSet. Its result must not be changed.
func (c *setCache) parse(raw []byte) (set []string, ok bool) {
	const long, mostBytes = 1 << 10, 4 << 20
	if len(raw) < long {
		return parseSet(raw)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if set, known := c.sets[string(raw)]; known {
		return set, true
	}

	set, ok = parseSet(raw)
	if !ok {
		return nil, false
	}
	if c.sets == nil || c.bytes > mostBytes {
		c.sets = map[string][]string{}
		c.bytes = 0
	}
	c.sets[string(raw)] = set
	c.bytes += len(raw)
	return set, true
}

// parseSet reads one value or a list. A null, in a list too, and an empty list mean any.
func parseSet(raw []byte) (set []string, ok bool) {
	if len(raw) == 0 {
		return nil, true
	}
	if raw[0] != '[' {
		raw = fmt.Appendf(nil, "[%s]", raw)
	}

	for _, value := range elements(raw) {
		if isNull(value) {
			return nil, true
		}
		text := unquoteHex(value)
		if text == "" {
			return nil, false
		}
		set = append(set, text)
	}
	slices.Sort(set)
	return slices.Compact(set), true
}

// call returns the call that asks for the filter's numbered blocks.
func (f logFilter) call() Call {
	params := map[string]any{"fromBlock": quantity(f.from), "toBlock": quantity(f.to), "topics": f.sets[1 : 1+f.topics]}
	if f.sets[0] != nil {
		params["address"] = f.sets[0]
	}
	return newCall("eth_getLogs", params)
}

func (f logFilter) String() string {
	describe := func(set []string, what string) string {
		switch {
		case set == nil:
			return "any " + what
		case len(set) > 2:
			return fmt.Sprintf("%s %s and %d more", what, set[0], len(set)-1)
		}
		return what + " " + strings.Join(set, " or ")
	}
	blocks := cmp.Or(f.hash, fmt.Sprintf("blocks %d to %d", f.from, f.to))
	return fmt.Sprintf("for %s (%s, %s)", blocks, describe(f.sets[0], "address"), describe(f.sets[1], "topic"))
}

func holds(set []string, value string) bool {
	_, found := slices.BinarySearch(set, value)
	return found || set == nil
}

// subtract returns what is left of s without other, as disjoint selections.
// It fails if the two share nothing, or if what is left cannot be listed.
func (s selection) subtract(other selection) (left []selection, ok bool) {
	if other.topics > s.topics {
		return nil, false
	}

	// For each position in turn, the values that other lacks are split off, and s keeps the rest.
	for i, set := range other.sets {
		// A replay mostly asks for the very list that was recorded, which may be long.
		if set == nil || slices.Equal(set, s.sets[i]) {
			continue
		}

		// A very long list is asked for in parts, which do not interleave.
		own := s.sets[i]
		if len(own) == 0 || own[len(own)-1] < set[0] || set[len(set)-1] < own[0] {
			return nil, false
		}

		var inside, outside []string
		for _, value := range own {
			if holds(set, value) {
				inside = append(inside, value)
			} else {
				outside = append(outside, value)
			}
		}
		if inside == nil {
			return nil, false
		}

		if outside != nil {
			s.sets[i] = outside
			left = append(left, s)
		}
		s.sets[i] = inside
	}
	return left, true
}

func (s selection) contains(other selection) bool {
	left, ok := other.subtract(s)
	return ok && len(left) == 0
}

func (s selection) matches(log []byte) bool {
	// The XDC network's nodes begin an address with xdc.
	address := hexAt(log, "address")
	if digits, isXDC := strings.CutPrefix(address, "xdc"); isXDC {
		address = "0x" + digits
	}
	if !holds(s.sets[0], address) {
		return false
	}

	_, topics := member(log, "topics")
	n := 0
	for _, topic := range elements(topics) {
		n++
		if n >= len(s.sets) || s.sets[n] == nil {
			continue
		}

		// Some nodes write a topic of zeros as 0x.
		word := unquoteHex(topic)
		if word == "0x" {
			word += strings.Repeat("0", 64)
		}
		if !holds(s.sets[n], word) {
			return false
		}
	}
	return n >= s.topics
}
