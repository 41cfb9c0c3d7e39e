package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/pflag"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/demo"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// run runs a command line in this process, and returns its exit code and all that it printed.
func run(t *testing.T, args ...string) (int, string) {
	var stdout, stderr bytes.Buffer
	code := Run(t.Context(), args, &stdout, &stderr)
	return code, stdout.String() + stderr.String()
}

func wantExit(t *testing.T, want int, part string, args ...string) {
	t.Helper()
	if code, output := run(t, args...); code != want || !strings.Contains(output, part) {
		t.Errorf("%q: want exit %d with %q, got exit %d with:\n%s", args, want, part, code, output)
	}
}

// smallNest returns a folder with a nest of transfers and its tape, run.tape.
func smallNest(t *testing.T) string {
	dir := t.TempDir()
	wantExit(t, exitOK, "40 rows", "sim", "tape", filepath.Join(dir, "run.tape"), "--dir", dir, "--blocks", "20", "--events", "40")
	return dir
}

func TestAFlagThatWouldHaveNoEffectIsRefused(t *testing.T) {
	t.Parallel()
	dir := smallNest(t)
	tape := filepath.Join(dir, "run.tape")
	mistyped := filepath.Join(dir, "nets")

	wantExit(t, exitBadInput, "--record is empty", "backfill", "--dir", dir, "--record", "")
	wantExit(t, exitBadInput, "--digest is empty", "bench", "backfill", tape, "--digest=")
	wantExit(t, exitBadInput, "--data is empty", "audit", tape, "--data=")
	wantExit(t, exitBadInput, "no such folder", "verify", "paths", tape, "--dir", mistyped)
	wantExit(t, exitBadInput, "no such folder", "parity", "--replay", tape, "--dir", mistyped)
	wantExit(t, exitBadInput, "takes the place of a tape", "bench", "compare", tape, "--rpc", "http://127.0.0.1:1")
	wantExit(t, exitBadInput, "takes the place of mynah", "bench", "compare", tape, "--base", "main", "--base-command", "true")
	wantExit(t, exitBadInput, "--max-writes must be above zero", "bench", "tip", "--max-writes", "-3")
	wantExit(t, exitBadInput, "--timed-blocks must be", "bench", "tip", "--timed-blocks", "1")
	wantExit(t, exitBadInput, "--events-per-block must be", "bench", "tip", "--events-per-block", "0")
}

func TestSchemaCompilesAllSQLAndNamesEveryMistake(t *testing.T) {
	t.Parallel()
	dir := smallNest(t)
	Check(t, nest.Bundle{"views/total.sql": "SELECT count(*) AS transfers FROM token__transfer"}.WriteTo(dir))
	wantExit(t, exitOK, "total (a view)\n  transfers  BIGINT\n", "schema", "--dir", dir)

	broken := nest.Bundle{
		"views/v.sql":   "SELECT nonsense FROM nowhere",
		"checks/c.sql":  "SELECT nonsense FROM total",
		"e.sql":         "SELECT nonsense FROM token__transfer",
		"entities.toml": "[[entities]]\nname = 'e'\nsql = 'e.sql'\nkey = ['nonsense']\nmax_rows = 1\n",
	}
	Check(t, broken.WriteTo(dir))

	code, output := run(t, "schema", "--dir", dir)
	for _, file := range []string{"v.sql", "c.sql", "e.sql"} {
		if code != exitBadInput || !strings.Contains(output, file) {
			t.Errorf("exit %d, and %s should be named in:\n%s", code, file, output)
		}
	}
}

func TestErrorsGetTheirExitCodesAndHints(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		err     error
		code    int
		message string
	}{
		{err: errors.New("odd\x1b[2J"), code: exitUnfinished, message: `odd\x1b[2J`},
		{err: verdict(reports.Fail), code: exitFailed},
		{err: verdict(reports.Unclear), code: exitUnfinished},
		{err: errors.Join(usagef("wrong"), replay.ErrDigest), code: exitFailed},
		{err: &bench.RunError{ExitCode: exitBadInput}, code: exitBadInput},
		{err: &bench.RunError{ExitCode: 137}, code: exitUnfinished},
		{err: errors.Join(snapshot.ErrNoCopy, segment.ErrDamaged), code: exitUnfinished},
		{err: fmt.Errorf("writing: %w", syscall.ENOSPC), code: exitUnfinished, message: "\nThe disk is full"},
		{err: &demo.OccupiedError{Dir: "d"}, code: exitBadInput, message: "d holds other files; name another folder with --out"},
	} {
		if code, message := exitCode(c.err), explain(c.err); code != c.code || !strings.Contains(message, c.message) {
			t.Errorf("%v: exit %d with %q", c.err, code, message)
		}
	}
}

func TestEveryFlagThatAHintNamesExists(t *testing.T) {
	t.Parallel()
	declared := map[string]bool{}
	for _, cmd := range commands((&app{}).root()) {
		cmd.Flags().VisitAll(func(f *pflag.Flag) { declared["--"+f.Name] = true })
	}

	for _, h := range hints {
		for _, name := range regexp.MustCompile(`--[a-z-]+`).FindAllString(h.advice, -1) {
			if !declared[name] {
				t.Errorf("no command has %s, which %q names", name, h.advice)
			}
		}
	}
}

func TestAFailureWithJSONPrintsOneDocument(t *testing.T) {
	t.Parallel()
	var stdout bytes.Buffer
	code := Run(t.Context(), []string{"gate", "--json", "--dir", t.TempDir()}, &stdout, io.Discard)

	var result struct {
		Error    string `json:"error"`
		ExitCode int    `json:"exit_code"`
	}
	Check(t, json.Unmarshal(stdout.Bytes(), &result))
	if code != exitBadInput || result.ExitCode != code || !strings.Contains(result.Error, "gate --init TAPE") {
		t.Errorf("exit %d with %+v", code, result)
	}
}

func TestNumbersAreReadAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"19000000", "19_000_000", "19,000,000", "0x121eac0", "0X121EAC0"} {
		if got, err := parseNumber(text); err != nil || got != 19_000_000 {
			t.Errorf("%s: got %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "1,5", "19.000.000", "1e6", "0x", "_1", "18446744073709551616"} {
		if got, err := parseNumber(text); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func TestTheStatusLineStaysBelowOtherOutput(t *testing.T) {
	t.Parallel()
	var screen bytes.Buffer
	c := &console{out: &screen, width: 6}

	c.setStatus("too long")
	fmt.Fprintln(c, "note")
	if want := clearLine + "too l" + clearLine + "note\ntoo l"; screen.String() != want {
		t.Errorf("got %q, want %q", screen.String(), want)
	}
}
