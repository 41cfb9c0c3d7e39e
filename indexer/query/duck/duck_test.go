package duck

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
	"time"
)

const testMemory = 64 << 20

// TestMain lets the test binary be a child, and then undoes the rest of the call, so that Start is seen as a program without it sees it.
func TestMain(m *testing.M) {
	UseChildProcesses()
	useChildren.Store(false)
	os.Exit(m.Run())
}

func newChild(t *testing.T) Instance {
	c, err := startChild(testMemory)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func TestBothKindsOfInstanceAnswerAlike(t *testing.T) {
	t.Parallel()
	own, err := Start(testMemory)
	if err != nil || own.Pid() != os.Getpid() {
		t.Fatalf("DuckDB is not in this process: %v", err)
	}
	defer own.Close()

	for _, instance := range []Instance{own, newChild(t)} {
		rows, err := instance.Query(t.Context(), Request{SQL: "SELECT exact_multiply(?, '-3'), NULL", Args: []string{"7"}})
		if err != nil || rows[0][0].Text != "-21" || !rows[0][1].Null {
			t.Errorf("%v %v", rows, err)
		}

		_, err = instance.Query(t.Context(), Request{SQL: "SELECT error('Out of Memory Error: only a text')"})
		if _, isMistake := errors.AsType[Error](err); !isMistake {
			t.Errorf("%v", err)
		}

		_, err = instance.Query(t.Context(), Request{SQL: "FROM range(3)", MaxRows: 2})
		if !errors.Is(err, ErrTooLarge) {
			t.Errorf("%v", err)
		}

		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err = instance.Query(ctx, Request{SQL: "SELECT sum(hash(range)) FROM range(1000000000000000)"})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v", err)
		}
	}
}

func TestACrashIsToldFromRunningOutOfMemory(t *testing.T) {
	t.Parallel()
	_, err := newChild(t).Query(t.Context(), Request{SQL: "SELECT strlen(repeat('x', 4000000000))"})
	if !errors.Is(err, ErrOutOfMemory) {
		t.Errorf("%v", err)
	}

	killed := newChild(t)
	if err := syscall.Kill(killed.Pid(), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	_, err = killed.Query(t.Context(), Request{SQL: "SELECT 1"})
	if !errors.Is(err, ErrCrashed) || errors.Is(err, ErrOutOfMemory) {
		t.Errorf("%v", err)
	}
}
