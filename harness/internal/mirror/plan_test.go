package mirror

import (
	"context"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mynah-indexer/mynah/indexer"
)

func TestAReorgIsCommittedOnlyOnceTheFeedHasCaughtUp(t *testing.T) {
	t.Parallel()
	writes := make(chan write, 10)
	p := &planner{writes: writes}
	behind := indexer.Change{Kind: indexer.ChangeProgress, Progress: indexer.Progress{More: true}}
	caughtUp := indexer.Change{Kind: indexer.ChangeProgress}

	for i, step := range []struct {
		change indexer.Change
		writes int
	}{
		{change: behind, writes: 1},
		{change: indexer.Change{Kind: indexer.ChangeReorg}, writes: 2},
		{change: behind, writes: 2},
		{change: behind, writes: 2},
		{change: caughtUp, writes: 3},
		{change: behind, writes: 4},
	} {
		p.add(step.change)
		if len(writes) != step.writes {
			t.Fatalf("after change %d there are %d writes, not %d", i, len(writes), step.writes)
		}
	}
}

func TestNothingIsQueuedAfterAWriteWasDropped(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	writes := make(chan write, 1)
	p := &planner{done: ctx.Done(), writes: writes}

	p.send(nil)
	p.send(nil) // The queue has room for one, so one of these is dropped.
	for len(writes) > 0 {
		<-writes
	}
	for range 100 {
		p.send(nil)
	}
	if len(writes) > 0 {
		t.Error("a later write was queued")
	}
}

func TestNamesThatPostgresCannotTakeGetAHash(t *testing.T) {
	t.Parallel()
	longest := strings.Repeat("a", 63)
	for _, name := range []string{"tokenId", "from", "sum(x)", longest} {
		if postgresName(name) != name {
			t.Errorf("%s became %s", name, postgresName(name))
		}
	}

	taken := map[string]bool{}
	for _, name := range []string{longest + "1", longest + "2", "a" + strings.Repeat("é", 40), "xmin", "ctid", "_key", "_mirror"} {
		got := postgresName(name)
		if got == name || len(got) > 63 || !utf8.ValidString(got) || taken[got] {
			t.Errorf("%s became %q", name, got)
		}
		taken[got] = true
	}
}

func TestNumbersThatNumericCannotHoldAreFound(t *testing.T) {
	t.Parallel()
	for number, want := range map[string]bool{
		"-0.5": true, "1e3": true, "1E+16382": true, "1e-16382": true,
		"1e999999": false, "1e-16384": false, "1e99999999999999999999": false, "0." + strings.Repeat("1", 16_384): false,
	} {
		if fitsNumeric([]byte(number)) != want {
			t.Errorf("%.30s: not %t", number, want)
		}
	}
}

func TestNULIsReplacedInJSONButAnEscapedBackslashIsNot(t *testing.T) {
	t.Parallel()
	if got := jsonEscaper.Replace(`["a\u0000","\\u0000","\\\u0000"]`); got != `["a\ufffd","\\u0000","\\\ufffd"]` {
		t.Error(got)
	}
}

func TestNoRefusalOfAURLShowsItsPassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"postgres://me:HIDDEN/1@127.0.0.1/db",
		"postgres://me:12/HIDDEN@127.0.0.1/db",
		"postgres://me:12?HIDDEN@127.0.0.1/db",
		"postgres://me:a@HIDDEN@127.0.0.1/db",
		"postgres://me:HIDDEN#1@127.0.0.1/db",
		"postgres://me:HIDDEN%zz@127.0.0.1/db",
		"postgres://me:a HIDDEN@127.0.0.1/db",
		"postgres://me:HIDDEN/db",
		"postgres://me:HIDDEN@127.0.0.1:port/db",
		"postgres://me:HIDDEN@127.0.0.1/db?sslmode=sometimes",
		"postgres://127.0.0.1/db?password=HIDDEN&connect_timeout=soon",
		"postgres://127.0.0.1/db?password=HIDDEN=1",
		"postgres://127.0.0.1/db?password=a&HIDDEN",
		"mysql://me:HIDDEN@127.0.0.1/db",
		"host=127.0.0.1 password=HIDDEN",
	} {
		_, err := parseURL(url)
		if !errors.Is(err, ErrConfig) || strings.Contains(err.Error(), "HIDDEN") {
			t.Errorf("%s: %v", url, err)
		}
	}

	for _, url := range []string{
		" postgresql://me:p%40ss%2F@127.0.0.1:5433/db\n",
		"postgres://me:p%40ss%2F@[::1]:5433,127.0.0.1/db",
		"postgres:///db?host=/tmp&password=p%40ss%2F",
	} {
		config, err := parseURL(url)
		if err != nil || config.Password != "p@ss/" {
			t.Errorf("%s: %v", url, err)
		}
	}
}
