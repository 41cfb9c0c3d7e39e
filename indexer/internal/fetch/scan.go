package fetch

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

const (
	// firstWidth is the width of the first window. If only logs are fetched and calls are to be
	// saved, it is firstWideWidth, since an endpoint says at little cost when that is too wide.
	firstWidth     = 32
	firstWideWidth = 20_000
	// growth is how many times wider than the last one a window may be.
	growth = 4
	// quietGrowth is the same after a window with no rows.
	quietGrowth = 8
	// stretch is how much wider than planned windows may be, if that saves a last small one.
	stretch = 1.15
	// Above slowWidth, windows grow only while they take less than slowWindow. Some nodes take time in
	// proportion to the width, and a few wide windows would then leave the other requests idle.
	slowWidth  = 100_000
	slowWindow = time.Second

	// maxHeld bounds the bytes of fetched windows that wait their turn. Those that are
	// being fetched may come to as much, or to fullWindows of the size that is aimed at.
	maxHeld     = 6 << 20
	fullWindows = 4
	// A tape has no round trips to hide, so fullWindowsFromTape keep it busy.
	fullWindowsFromTape = 2
	// quietBytes is about the most that a window with no rows brings.
	quietBytes = 1 << 10

	// MostWindows bounds the windows at once if more than logs is fetched, since each may then fill its budget.
	MostWindows = 8
)

// scan walks a range in windows. It fetches some ahead, and delivers all in order.
// Windows are sized to the bytes that they bring, and split when fetch says so.
type scan[T any] struct {
	// fetch makes a window's result. It returns an *rpc.NarrowError to have the window end earlier.
	fetch   func(from, to uint64) (result T, bytes int, err error)
	deliver func(to uint64, result T) error

	fetcher *Fetcher
	loop    *loop.Loop
	chain   *rpc.Client
	// ahead is how many windows may be fetched at once.
	ahead int

	// slots covers all that is left of the range, in order.
	slots   []*slot[T]
	stopped bool
	// running counts the windows that are being fetched, and held the bytes of those that wait.
	running, held int
	// fetched counts the windows so far. More may run at once only as the width that fits is learnt.
	fetched int

	width uint64
	// narrowings counts the windows that have asked for too much.
	narrowings int
	// recentBlocks and recentBytes are fading sums over the latest windows.
	recentBlocks, recentBytes float64
}

// slot is a window's place in a scan.
type slot[T any] struct {
	from, to      uint64
	started, done bool
	result        T
	bytes         int
	err           error
}

func newScan[T any](f *Fetcher, onlyLogs bool) *scan[T] {
	settings := &f.options.Settings
	s := &scan[T]{fetcher: f, loop: f.loop, chain: f.Clients.Chain, ahead: 1, width: firstWidth}

	if settings.Path == Pipelined && !f.atHead {
		s.ahead = settings.Concurrency
	}
	if !onlyLogs {
		s.ahead = min(s.ahead, MostWindows)
	}
	// A long list of addresses takes many calls for each window, and each of those could bring a full answer.
	if onlyLogs && settings.SaveCalls && !settings.Prove && f.rowLogs.AddressCount() <= rpc.LongList {
		s.width = firstWideWidth
	}
	return s
}

// run fetches and delivers the blocks from to to.
func (s *scan[T]) run(from, to uint64) error {
	if from > to {
		return nil
	}
	if !s.fetcher.atHead {
		s.chain.NoteFinal(to)
	}

	s.slots = []*slot[T]{{from: from, to: to}}
	s.loop.Go(s.dispatch)

	for len(s.slots) > 0 {
		s.loop.Until(func() bool { return s.slots[0].done })
		first := s.slots[0]

		// The transport may well have the blocks before the one that it lacks.
		if env.IsMiss(first.err) && first.from < first.to {
			s.split(first, first.from+(first.to-first.from)/2)
			continue
		}

		err := first.err
		if err == nil && !s.chain.Retracted() {
			err = s.deliver(first.to, first.result)
		}
		if err != nil || s.chain.Retracted() {
			return s.stop(first.from, err)
		}

		s.slots = slices.Delete(s.slots, 0, 1)
		s.held -= first.bytes
	}
	return nil
}

// stop ends a scan at the window that starts with a block. A retraction takes the place of any
// failure of the endpoints, since the rows must be taken back whether or not the run can go on.
func (s *scan[T]) stop(block uint64, err error) error {
	s.stopped = true
	retraction, _ := errors.AsType[*rpc.Retraction](err)
	if retraction != nil || s.chain.Retracted() || s.fetcher.options.OutlivesFailures {
		s.loop.Until(func() bool { return s.running == 0 })
	}

	_, exhausted := errors.AsType[*rpc.ExhaustedError](err)
	if err != nil && retraction == nil && !exhausted && !MayPass(err) {
		return err
	}

	if more := s.chain.TakeRetraction(); more != nil && (retraction == nil || more.From < retraction.From) {
		retraction = more
	}
	if retraction == nil {
		return err
	}
	retraction.From = min(retraction.From, block)
	return retraction
}

// startable returns the slot to start now, or nil.
func (s *scan[T]) startable() *slot[T] {
	i := slices.IndexFunc(s.slots, func(w *slot[T]) bool { return !w.started || w.err != nil })
	if i < 0 || s.slots[i].started || s.running >= min(s.ahead, 1+2*s.fetched) {
		return nil
	}

	// The first is always let through, since only its delivery frees anything.
	if i > 0 && !s.hasRoomFor(i) {
		return nil
	}
	return s.slots[i]
}

// hasRoomFor reports whether memory allows the ith slot to start.
func (s *scan[T]) hasRoomFor(i int) bool {
	// Windows that wait further on must not hold up those that they wait for.
	wouldWait := slices.ContainsFunc(s.slots[:i], func(w *slot[T]) bool { return w.done })
	if s.held >= maxHeld && wouldWait || i > 4*(s.ahead-1) {
		return false
	}

	windows := fullWindows
	if !s.fetcher.options.Settings.SaveCalls {
		windows = fullWindowsFromTape
	}
	budget := max(maxHeld, windows*s.chain.TargetSize())
	return s.running < 2 || float64(s.running+1)*s.expectedBytes() <= float64(budget)
}

// expectedBytes is about what the next window will bring.
func (s *scan[T]) expectedBytes() float64 {
	target := float64(s.chain.TargetSize())
	width := min(s.width, s.widest())
	expected := min(target, float64(width)*s.recentBytes/max(s.recentBlocks, 1))
	if width == s.width {
		// A width that is still growing may run into many logs.
		return max(expected, target/2)
	}
	return expected
}

// widest is the most blocks that the settings and the endpoints allow.
func (s *scan[T]) widest() uint64 {
	return min(s.fetcher.options.Settings.Window, s.chain.Span())
}

// evenWidth divides the last few windows of a slot evenly.
func (s *scan[T]) evenWidth(w *slot[T]) uint64 {
	blocks := float64(w.to - w.from + 1)
	windows := math.Ceil(blocks / (stretch * float64(s.width)))
	if windows > fullWindows {
		return s.width
	}
	return uint64(math.Ceil(blocks / windows))
}

// dispatch is the task that starts windows.
func (s *scan[T]) dispatch() {
	ended := func() bool { return len(s.slots) == 0 || s.stopped }
	for {
		s.loop.Until(func() bool { return ended() || s.startable() != nil })
		if ended() {
			return
		}

		w := s.startable()
		width := min(s.evenWidth(w), s.widest())
		if w.to-w.from >= width {
			s.split(w, w.from+width-1)
		}

		w.started = true
		s.running++
		s.loop.Go(func() { s.work(w) })
	}
}

// split ends a window early, to be started afresh. The rest joins the next
// window if that has not started, so that no slivers build up.
func (s *scan[T]) split(w *slot[T], to uint64) {
	next := slices.Index(s.slots, w) + 1
	if next < len(s.slots) && !s.slots[next].started {
		s.slots[next].from = to + 1
	} else {
		s.slots = slices.Insert(s.slots, next, &slot[T]{from: to + 1, to: w.to})
	}
	*w = slot[T]{from: w.from, to: to}
}

func (s *scan[T]) work(w *slot[T]) {
	started := s.loop.Now()
	narrowings := s.narrowings
	result, bytes, err := s.fetch(w.from, w.to)
	s.running--

	if narrow, ok := errors.AsType[*rpc.NarrowError](err); ok {
		s.narrow(narrow.To - w.from + 1)
		s.split(w, narrow.To)
		return
	}
	w.done = true
	w.err = err
	if err != nil {
		return
	}

	w.result = result
	w.bytes = bytes
	s.held += bytes
	s.fetched++

	// An empty window that was started before a refusal is older news than that.
	if bytes > quietBytes || narrowings == s.narrowings {
		s.resize(w.to-w.from+1, bytes, s.loop.Now()-started)
	}
}

// narrow takes so many blocks to fill a window, and forgets the sparser ones before.
func (s *scan[T]) narrow(blocks uint64) {
	s.narrowings++
	s.width = min(s.width, blocks)
	s.recentBlocks = float64(s.width)
	s.recentBytes = float64(s.chain.TargetSize())
}

// resize sets the width of the next windows from one that has been fetched.
func (s *scan[T]) resize(blocks uint64, bytes int, took time.Duration) {
	// An average over recent windows rides out data that comes in lumps, as documents do.
	const fading = 0.7
	s.recentBlocks = fading*s.recentBlocks + float64(blocks)
	s.recentBytes = fading*s.recentBytes + float64(bytes)

	// A window that is much denser than the average counts at once.
	averageBlocksPerByte := s.recentBlocks / max(s.recentBytes, 1)
	ownBlocksPerByte := float64(blocks) / float64(max(bytes, 1))
	fitting := float64(s.chain.TargetSize()) * min(averageBlocksPerByte, growth*ownBlocksPerByte)

	widest := growth * blocks
	if bytes <= quietBytes {
		widest = quietGrowth * blocks
	}
	if took > slowWindow {
		widest = min(widest, max(blocks, slowWidth))
	}
	widest = max(widest, s.width)
	s.width = uint64(max(1, min(fitting, float64(widest))))
}
