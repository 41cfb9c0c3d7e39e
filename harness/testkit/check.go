package testkit

import (
	"runtime"
	"strings"
	"testing"
)

// Failer is the part of a test that the kit needs in order to fail it.
// *testing.T, *testing.B, *testing.F and *rapid.T all satisfy it.
type Failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Must takes a call's value and error. It returns a function that gives the
// value, or fails the test if there was an error:
//
//	file := Must(os.Open(path))(t)
//
// The test comes last because Go spreads a call's results over a function's
// parameters only if there are no other arguments. Like t.Fatal, Must may be
// used only on the test's own goroutine.
func Must[V any](value V, err error) func(Failer) V {
	return func(t Failer) V {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Check fails the test if err is not nil. Like t.Fatal, it may be used only on
// the test's own goroutine.
func Check(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

// Report marks the test as failed if err is not nil, and goes on. Handlers and
// other goroutines use it in place of Check.
func Report(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("unexpected error: %v", err)
	}
}

// Background lets a goroutine other than the test's own call helpers that take
// a Failer. A failure marks the test as failed and ends that goroutine alone.
func Background(t testing.TB) Failer { return background{t} }

type background struct{ testing.TB }

func (b background) Fatalf(format string, args ...any) {
	b.Helper()
	b.Errorf(format, args...)
	runtime.Goexit()
}

// WantError fails the test unless the error's text has all the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, but expected one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
}
