package hot

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
)

// breaker turns Pebble's ways of failing into an ordinary error. On a full disk
// Pebble exits, panics or retries for ever, depending on which write failed, and
// cannot be closed afterwards. So the goroutine that meets the failure is parked,
// and the database is abandoned as if by a crash.
//
// It is also Pebble's logger, since that is how Pebble asks to exit.
type breaker struct {
	log *slog.Logger
	// lastLogged is Pebble's latest error message, which may explain a later failure.
	lastLogged atomic.Pointer[string]

	once    sync.Once
	tripped chan struct{}
	err     error
}

func newBreaker(log *slog.Logger) *breaker {
	return &breaker{log: log, tripped: make(chan struct{})}
}

// trip makes every call through guard fail from now on. It never returns.
func (b *breaker) trip(err error) {
	b.once.Do(func() {
		b.err = b.explain(err)
		close(b.tripped)
	})
	select {}
}

// tripOn trips the breaker if there is an error, and so returns only if there is none.
func (b *breaker) tripOn(err error) {
	if err != nil {
		b.trip(err)
	}
}

func (b *breaker) explain(err error) error {
	if logged := b.lastLogged.Load(); logged != nil {
		return fmt.Errorf("hot store: %w (before that, Pebble said: %s)", err, *logged)
	}
	return fmt.Errorf("hot store: %w", err)
}

// Infof drops Pebble's notes on its routine work.
func (*breaker) Infof(string, ...any) {}

// Errorf logs an error that Pebble has survived.
func (b *breaker) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	b.lastLogged.Store(&message)
	b.log.Warn("the hot store met an error and goes on", "error", message)
}

// Fatalf trips the breaker. It keeps the cause as it is, so that a full disk can be told by errors.Is.
func (b *breaker) Fatalf(format string, args ...any) {
	for _, arg := range args {
		if cause, isError := arg.(error); isError {
			b.trip(cause)
		}
	}
	b.trip(fmt.Errorf(format, args...))
}

// guard calls into Pebble, on a goroutine that it can leave behind if the breaker trips.
func (b *breaker) guard(use func() error) error {
	select {
	case <-b.tripped:
		return b.err
	default:
	}

	done := make(chan error, 1)
	go func() {
		defer func() {
			if r := recover(); r != nil {
				b.Fatalf("%v", r)
			}
		}()
		done <- use()
	}()

	select {
	case <-b.tripped:
		return b.err
	case err := <-done:
		if err != nil {
			return b.explain(err)
		}
		return nil
	}
}
