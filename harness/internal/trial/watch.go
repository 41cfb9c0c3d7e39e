package trial

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/trial/process"
)

const (
	tick = 10 * time.Millisecond
	// longestScenario bounds, in patiences, a scenario whose program keeps making progress.
	longestScenario = 60
	// runawayMemory is the multiple of its limit at which a program is killed, to spare the machine.
	// Below that it runs on, so that its rows and its true peak are known.
	runawayMemory = 4
	// slowestCheck is the longest pause between two looks at rows that are cheap to read.
	slowestCheck = 2 * time.Second
	// restartDelay keeps a program that crashes at once from taking a whole processor.
	restartDelay = 200 * time.Millisecond
)

// ending is how a scenario's program came to the end of its time.
type ending struct {
	rows rowCheck
	// trouble is set if the program crashed or got stuck, and says how.
	trouble string
	// took is the time from the first start until the rows were right, and latency the time from the last block.
	took, latency time.Duration
	// crashes counts the restarts that the trial did not cause.
	crashes int
}

// watcher runs the program through one scenario, and decides when that is over.
//
// A scenario is over when the plan has been played, the program is at rest and its rows are right.
// Rows that are right earlier do not count, since the program may yet spoil them. It is also over
// when the program says that it is done, crashes, or makes no progress for the length of its patience.
type watcher struct {
	session *session
	run     *process.Run
	ending  ending

	began time.Time
	// rightSince is when the rows were first seen to be right, and is zero while they are wrong.
	rightSince time.Time
	nextCheck  time.Time
	// fewestWrong is the lowest count of wrong rows so far, and improved the time of that count.
	fewestWrong int
	improved    time.Time
}

func (s *session) watch(ctx context.Context) (ending, error) {
	w := &watcher{session: s, began: time.Now(), fewestWrong: math.MaxInt}

	var err error
	w.run, err = s.start()
	if err != nil {
		return ending{}, err
	}
	defer func() { w.run.Kill() }()

	for over := false; !over && err == nil; {
		select {
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-w.run.Exited():
			over, err = w.onExit(ctx)
		case <-time.After(tick):
			over, err = w.onTick(ctx)
		}
	}

	if !w.rightSince.IsZero() {
		w.ending.took = w.rightSince.Sub(w.began)
		if released := s.lastBlockAt.Load(); released != nil {
			w.ending.latency = w.rightSince.Sub(*released)
		}
	}
	return w.ending, err
}

func (w *watcher) onTick(ctx context.Context) (over bool, err error) {
	s := w.session
	if limit := s.config.Program.RSSLimit; limit > 0 && s.runner.Usage().PeakRSS > runawayMemory*limit {
		w.ending.trouble = fmt.Sprintf("it was killed at over %d times its limit of memory", runawayMemory)
		w.run.Kill()
		return true, w.check(ctx)
	}

	status := s.director.Tick()
	stuck := w.outOfPatience(status.Stalled)
	worthChecking := status.Complete && (status.Served || status.Resting) && time.Now().After(w.nextCheck)
	if stuck == "" && !worthChecking {
		return false, nil
	}

	if err := w.check(ctx); err != nil {
		return false, err
	}
	if w.ending.rows.right() && status.Complete && status.Resting {
		return true, nil
	}

	// The check may have shown progress.
	if stuck == "" || w.outOfPatience(s.director.Tick().Stalled) == "" {
		return false, nil
	}
	switch {
	case s.signalled.Load():
		// A service manager, too, kills what does not obey SIGTERM.
		return false, w.restart()
	case !status.Complete || !status.Served || !status.Resting:
		w.ending.trouble = stuck
	}
	return true, nil
}

// outOfPatience says why the program has had enough time, or returns "".
func (w *watcher) outOfPatience(stalled time.Duration) string {
	patience := w.session.config.Program.patience
	switch {
	case w.session.Clock() > longestScenario*patience:
		return fmt.Sprintf("it was not done after %s", longestScenario*patience)
	case stalled > patience:
		return fmt.Sprintf("it made no progress for %s", patience)
	}
	return ""
}

func (w *watcher) check(ctx context.Context) error {
	began := time.Now()
	rows, err := w.session.expected.check(ctx, w.session.env)
	if err != nil {
		return err
	}
	w.ending.rows = rows

	if rows.wrong < w.fewestWrong {
		w.fewestWrong = rows.wrong
		w.improved = time.Now()
		w.session.director.Improved()
	}
	if !rows.right() {
		w.rightSince = time.Time{}
	} else if w.rightSince.IsZero() {
		w.rightSince = time.Now()
	}

	// Reading the rows takes at most half of the time, and less the longer they have not improved.
	w.nextCheck = time.Now().Add(max(time.Since(began), min(time.Since(w.improved)/2, slowestCheck)))
	return nil
}

func (w *watcher) onExit(ctx context.Context) (over bool, err error) {
	s := w.session
	exited := time.Now()
	if s.signalled.Load() {
		w.awaitShutdown(ctx)
		return false, w.restart()
	}

	if crash := w.run.Err(); crash != nil {
		if s.config.Program.Restart && w.outOfPatience(s.director.Tick().Stalled) == "" {
			w.ending.crashes++
			time.Sleep(restartDelay)
			return false, w.restart()
		}
		w.ending.trouble = "it stopped with " + crash.Error()
		return true, w.check(ctx)
	}

	if s.director.Exited() {
		return false, w.restart()
	}
	if err := w.check(ctx); err != nil {
		return false, err
	}
	if w.rightSince.After(exited) {
		w.rightSince = exited
	}
	return true, nil
}

// awaitShutdown gives a wrapper's children, which may outlive it, their time to obey SIGTERM.
func (w *watcher) awaitShutdown(ctx context.Context) {
	deadline := w.session.Clock() + w.session.config.Program.patience
	for w.run.Alive() && w.session.Clock() < deadline && ctx.Err() == nil {
		time.Sleep(5 * tick)
	}
}

func (w *watcher) restart() error {
	w.run.Kill()
	run, err := w.session.start()
	if err == nil {
		w.run = run
	}
	return err
}
