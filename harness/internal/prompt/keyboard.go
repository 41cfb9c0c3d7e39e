package prompt

import (
	"bufio"
	"context"
	"io"
)

const ctrlC = 3

// keyboard reads the input all the time, so that it sees a Ctrl-C while a statement runs.
type keyboard struct {
	done <-chan struct{}
	keys chan byte
	// typedAhead holds what was typed while a statement ran.
	typedAhead    []byte
	isInterrupted bool
}

func newKeyboard(ctx context.Context, in io.Reader) *keyboard {
	k := &keyboard{done: ctx.Done(), keys: make(chan byte)}
	go k.listen(bufio.NewReader(in))
	return k
}

func (k *keyboard) listen(in *bufio.Reader) {
	defer close(k.keys)
	for {
		key, err := in.ReadByte()
		if err != nil {
			return
		}
		select {
		case k.keys <- key:
		case <-k.done:
			return
		}
	}
}

// Read gives one key at a time. It turns Ctrl-C, which the line editor would take for the end of the input, into Enter.
func (k *keyboard) Read(p []byte) (int, error) {
	key, isOpen := k.next()
	if !isOpen {
		return 0, io.EOF
	}

	if key == ctrlC {
		k.isInterrupted = true
		key = '\r'
	}
	p[0] = key
	return 1, nil
}

func (k *keyboard) next() (key byte, isOpen bool) {
	if len(k.typedAhead) > 0 {
		key = k.typedAhead[0]
		k.typedAhead = k.typedAhead[1:]
		return key, true
	}

	select {
	case key, isOpen = <-k.keys:
		return key, isOpen
	case <-k.done:
		return 0, false
	}
}

// takeInterrupt reports whether the last line was ended by Ctrl-C.
func (k *keyboard) takeInterrupt() bool {
	wasInterrupted := k.isInterrupted
	k.isInterrupted = false
	return wasInterrupted
}

// cancellable runs work with a context that Ctrl-C cancels.
func (k *keyboard) cancellable(ctx context.Context, work func(context.Context)) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	finished := make(chan struct{})
	go func() {
		defer close(finished)
		work(ctx)
	}()

	keys := k.keys
	for {
		select {
		case <-finished:
			return
		case key, isOpen := <-keys:
			switch {
			case !isOpen:
				keys = nil
			case key == ctrlC:
				k.typedAhead = nil
				cancel(ErrCancelled)
			default:
				k.typedAhead = append(k.typedAhead, key)
			}
		}
	}
}
