package node

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/tapes"
)

// ErrNothingToPlay means that a tape has neither heads nor a range of blocks.
var ErrNothingToPlay = errors.New("the tape records no range of blocks, so it has no heads to play")

// Served is a tape that stands in for a node.
type Served struct {
	Node *Node

	tape     *tapes.Tape
	replayer *tapes.Replayer
}

// ServeTape puts a node in front of a tape's replayer. Its head is the last block that the tape covers.
func ServeTape(ctx context.Context, tape *tapes.Tape, replayer *tapes.Replayer) (*Served, error) {
	replayer.Serving = true
	if err := replayer.ReplayPolls(); err != nil {
		return nil, err
	}

	// A recording of another program has no range. What it asked is answered as it was then.
	covered := tape.Range()
	if covered == nil {
		n := New(replayer, Tip{Head: tape.Highest(), Final: tape.Highest()})
		n.PassOn = func(c tapes.Call) bool { return replayer.IsPoll(c) || !c.ChangesWithTime() }
		return &Served{Node: n, tape: tape, replayer: replayer}, nil
	}

	// A tape may have the logs of its last block without the header. A client
	// that asks how far it may go is then given the finalized block that was recorded.
	n := New(replayer, Tip{Head: covered.To, Final: covered.To})
	var header json.RawMessage
	lacksHead := n.ask(ctx, &header, "eth_getBlockByNumber", hexutil.Uint64(covered.To), false) != nil
	n.PassOn = func(c tapes.Call) bool {
		asksFinalized := c.Method == "eth_getBlockByNumber" && string(arguments(c, 1)[0]) == `"finalized"`
		return replayer.IsPoll(c) || asksFinalized && lacksHead && n.now().tip.Final == covered.To
	}
	return &Served{Node: n, tape: tape, replayer: replayer}, nil
}

// Player moves a served tape's head through the recording.
type Player struct {
	served *Served
	// next returns the moments that are still to come.
	next func() (tapes.Moment, bool)
}

// Rewind moves the head to where the recording began. A tape of a run that
// followed the chain then plays the heads and reorgs that the run saw. A backfill's
// plays its blocks one by one. Rewind must be called before the first request.
func (s *Served) Rewind() (*Player, error) {
	timeline, err := s.tape.Timeline()
	if err != nil {
		return nil, err
	}

	p := &Player{served: s}
	switch covered := s.tape.Range(); {
	case covered == nil:
		return nil, ErrNothingToPlay
	case len(timeline) > 0:
		p.next = eachOf(timeline)
	default:
		p.next = eachBlock(max(covered.From, 1)-1, covered.To)
	}

	p.Step()
	return p, nil
}

func eachOf(timeline []tapes.Moment) func() (tapes.Moment, bool) {
	return func() (tapes.Moment, bool) {
		if len(timeline) == 0 {
			return tapes.Moment{}, false
		}
		m := timeline[0]
		timeline = timeline[1:]
		return m, true
	}
}

func eachBlock(next, last uint64) func() (tapes.Moment, bool) {
	return func() (tapes.Moment, bool) {
		m := tapes.Moment{Head: next, Final: next}
		next++
		return m, m.Head <= last
	}
}

// Step moves on to the next moment, and reports whether there was one. It is not for concurrent use.
func (p *Player) Step() bool {
	m, ok := p.next()
	if !ok {
		return false
	}

	var forks []uint64
	if m.Reorg {
		forks = append(forks, m.Fork)
	}
	p.served.Node.update(Tip{Head: m.Head, Final: m.Final}, forks, func() { p.served.replayer.Seek(m) })
	return true
}

// Play takes a step at every tick, until the recording or ctx ends. It begins when
// the returned handler gets its first request, so that a client that is slow to start misses nothing.
func (p *Player) Play(ctx context.Context, tick time.Duration, handler http.Handler) http.Handler {
	start := sync.OnceFunc(func() { go p.run(ctx, tick) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		start()
		handler.ServeHTTP(w, r)
	})
}

func (p *Player) run(ctx context.Context, tick time.Duration) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if !p.Step() {
			return
		}
	}
}
