package node

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/mynah-indexer/mynah/tapes"
)

// maxFilters bounds the filters that clients leave behind. Past it, the one that
// was used longest ago is dropped, much as a real node's expire.
const maxFilters = 1024

var errNoFilter = &rpcError{Code: serverError, Message: "filter not found"}

// filterSet holds the installed filters. Its zero value is empty.
type filterSet struct {
	mu      sync.Mutex
	filters map[string]*filter
	// clock counts uses, and gives out ids.
	clock uint64
}

type filter struct {
	watcher  *watcher
	lastUsed uint64
}

// newID returns an id that is the same from run to run, and unlike the small ones that a tape may hold.
func newID(n uint64) string { return fmt.Sprintf("0xf%031x", n) }

func (s *filterSet) add(w *watcher) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filters == nil {
		s.filters = map[string]*filter{}
	}

	if len(s.filters) >= maxFilters {
		oldest := ""
		for id, f := range s.filters {
			if oldest == "" || f.lastUsed < s.filters[oldest].lastUsed {
				oldest = id
			}
		}
		delete(s.filters, oldest)
	}

	s.clock++
	id := newID(s.clock)
	s.filters[id] = &filter{watcher: w, lastUsed: s.clock}
	return id
}

// idArgument returns the id that is a call's first argument.
func idArgument(c tapes.Call) string {
	return strings.ToLower(strings.Trim(string(arguments(c, 1)[0]), `"`))
}

// find returns the watcher of the filter that a call names, or nil.
func (s *filterSet) find(c tapes.Call) *watcher {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.filters[idArgument(c)]
	if f == nil {
		return nil
	}

	s.clock++
	f.lastUsed = s.clock
	return f.watcher
}

func (s *filterSet) remove(c tapes.Call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := idArgument(c)
	_, found := s.filters[id]
	delete(s.filters, id)
	return found
}

func (n *Node) newLogFilter(_ context.Context, c tapes.Call) (any, error) {
	w, err := n.watchLogs(arguments(c, 1)[0])
	if err != nil {
		return nil, err
	}
	return n.filters.add(w), nil
}

func (n *Node) newBlockFilter(context.Context, tapes.Call) (any, error) {
	return n.filters.add(n.watchBlocks()), nil
}

func (n *Node) uninstallFilter(_ context.Context, c tapes.Call) (any, error) {
	return n.filters.remove(c), nil
}

func (n *Node) filterChanges(ctx context.Context, c tapes.Call) (any, error) {
	w := n.filters.find(c)
	if w == nil {
		return nil, errNoFilter
	}
	removed, added, err := w.changes(ctx)
	if err != nil {
		return nil, err
	}
	if w.query != nil {
		return asTold(removed, added), nil
	}

	hashes := []string{}
	for _, e := range added {
		hashes = append(hashes, e.blockHash)
	}
	return hashes, nil
}

// filterLogs returns all of a filter's logs so far, whether or not they have been polled.
func (n *Node) filterLogs(ctx context.Context, c tapes.Call) (any, error) {
	w := n.filters.find(c)
	if w == nil || w.query == nil {
		return nil, errNoFilter
	}

	// A filter's last block may still be to come.
	tip := n.now().tip
	query := *w.query
	if last, ok := tip.resolve(query.ToBlock); ok && last > tip.Head {
		query.ToBlock = nil
	}
	query, err := query.resolve(tip)
	if err != nil {
		return nil, err
	}

	var logs json.RawMessage
	err = n.ask(ctx, &logs, "eth_getLogs", query)
	return logs, err
}
