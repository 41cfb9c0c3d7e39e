package ingest

import (
	"errors"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

const (
	firstWindow = 32
	// maxHeld bounds the bytes of fetched windows that wait their turn.
	maxHeld = 8 << 20
)

// scan walks a range in windows: it fetches some ahead and delivers all in order.
// Windows are sized to the bytes that they bring, and split when fetch says so.
type scan[T any] struct {
	loop   *loop.Loop
	prover *prover
	// ahead is how many windows may be fetched at once.
	ahead int
	// limit is the widest window that may be tried now.
	limit  func() uint64
	target int
	// salvage narrows a window that fails, to deliver every block before the cause.
	salvage bool
	fetch   func(from, to uint64) (result T, bytes int, err error)
	deliver func(to uint64, result T) error
	// ends, if set, returns a window's evidence, so that each is linked to the one before.
	ends func(T) *evidence
	// orderly leaves no task behind after a failure, for a loop that goes on.
	orderly, stopped bool

	// windows covers all that is left of the range, in order.
	windows       []*window[T]
	size          uint64
	running, held int
	// fetched lets more run at once only as the size that fits is learnt.
	fetched                   int
	recentBlocks, recentBytes float64
}

type window[T any] struct {
	from, to      uint64
	started, done bool
	result        T
	bytes         int
	err           error
}

func (s *scan[T]) run(from, to uint64) error {
	if from > to {
		return nil
	}
	s.windows, s.size = []*window[T]{{from: from, to: to}}, firstWindow
	s.loop.Go(s.dispatch)
	var last *evidence
	for len(s.windows) > 0 {
		s.loop.Until(func() bool { return s.windows[0].done })
		w := s.windows[0]
		if w.err != nil && s.salvage && w.from < w.to {
			s.split(w, w.from+(w.to-w.from)/2)
			continue
		}
		if w.err == nil && s.ends != nil {
			w.err, last = s.prover.link(last, s.ends(w.result), to), s.ends(w.result)
		}
		if w.err == nil {
			w.err = s.deliver(w.to, w.result)
		}
		if w.err != nil {
			s.stopped = true
			s.loop.Until(func() bool { return !s.orderly || s.running == 0 })
			return w.err
		}
		s.windows, s.held = slices.Delete(s.windows, 0, 1), s.held-w.bytes
	}
	return nil
}

// startable returns the position of the window to start now, or -1.
func (s *scan[T]) startable() int {
	i := slices.IndexFunc(s.windows, func(w *window[T]) bool { return !w.started || w.err != nil })
	if i < 0 || s.windows[i].started || s.running >= min(s.ahead, 1+2*s.fetched) {
		return -1
	}
	// The front is always let through, since only its delivery frees anything.
	if i > 0 && (s.held >= maxHeld || i > 4*(s.ahead-1)) {
		return -1
	}
	return i
}

func (s *scan[T]) dispatch() {
	for {
		s.loop.Until(func() bool { return len(s.windows) == 0 || s.stopped || s.startable() >= 0 })
		if len(s.windows) == 0 || s.stopped {
			return
		}
		w := s.windows[s.startable()]
		if size := min(s.size, s.limit()); w.to-w.from >= size {
			s.split(w, w.from+size-1)
		}
		w.started = true
		s.running++
		s.loop.Go(func() { s.work(w) })
	}
}

// split ends a window early, to be started afresh. The rest joins the next
// window if that has not started, so that no slivers build up.
func (s *scan[T]) split(w *window[T], to uint64) {
	next := slices.Index(s.windows, w) + 1
	if next < len(s.windows) && !s.windows[next].started {
		s.windows[next].from = to + 1
	} else {
		s.windows = slices.Insert(s.windows, next, &window[T]{from: to + 1, to: w.to})
	}
	*w = window[T]{from: w.from, to: to}
}

func (s *scan[T]) work(w *window[T]) {
	result, bytes, err := s.fetch(w.from, w.to)
	s.running--
	if narrow, ok := errors.AsType[*rpc.NarrowError](err); ok {
		s.split(w, narrow.To)
		return
	}
	if w.done, w.err = true, err; err != nil {
		return
	}
	w.result, w.bytes = result, bytes
	s.held, s.fetched = s.held+bytes, s.fetched+1
	blocks := w.to - w.from + 1
	// An average over recent windows rides out data that comes in lumps, as documents do.
	const memory = 0.7
	s.recentBlocks, s.recentBytes = memory*s.recentBlocks+float64(blocks), memory*s.recentBytes+float64(bytes)
	fitting := float64(s.target) * min(s.recentBlocks/max(s.recentBytes, 1), 4*float64(blocks)/float64(max(bytes, 1)))
	s.size = uint64(max(1, min(fitting, float64(max(s.size, 4*blocks)))))
}
