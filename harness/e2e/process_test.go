package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/tapes"
)

// TestMain puts this test binary on the PATH as mynah.
func TestMain(m *testing.M) {
	duck.UseChildProcesses()
	testscript.Main(m, map[string]func(){"mynah": func() { os.Exit(cli.Main()) }})
}

func TestScripts(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 200, Events: 1000})
	server := httptest.NewServer(tapes.Handler(sim.Node{Chain: chain}))
	t.Cleanup(server.Close)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("RPC", server.URL)
			env.Setenv("TOKEN", chain.Token().Hex())
			return chain.Nest("seal_span = 50").WriteTo(filepath.Join(env.WorkDir, "nest"))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE COMMAND... runs a command that must end with that code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				exit, _ := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...))
				if exit == nil || strconv.Itoa(exit.ExitCode()) != args[0] {
					ts.Fatalf("expected exit %s, got %v", args[0], exit)
				}
			},
			// spoil flip|cut FILE damages a tape's first answer of logs, or drops the tape's second half.
			"spoil": func(ts *testscript.TestScript, _ bool, args []string) {
				path := ts.MkAbs(args[1])
				file := ReadFile(t, path)
				if args[0] == "cut" {
					file = file[:len(file)/2]
				} else {
					file[endOfFirstLogs(t, path)-1] ^= 1
				}
				ts.Check(os.WriteFile(path, file, 0o644))
			},
		},
	})
}

// endOfFirstLogs returns the end of a record that a replay must read. A replay never reads the answers to checks.
func endOfFirstLogs(t *testing.T, path string) (offset int64) {
	t.Helper()
	tape := Must(tapes.Open(path))(t)
	defer tape.Close()

	isLogs := func(a tapes.Answer) bool { return a.Kind == tapes.Logs }
	for e, err := range tape.Entries() {
		Check(t, err)
		stored, _ := e.Sizes()
		offset += stored
		if e.Exchange != nil && !tape.IsCheck(e) && !tape.Rejected(e) && slices.ContainsFunc(e.Exchange.Answers, isLogs) {
			break
		}
	}
	return offset
}

func TestAKeyIsInNoFileAndNoOutput(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	server := httptest.NewServer(tapes.Handler(Transport(func(r *http.Request) (*http.Response, error) {
		if user, password, _ := r.BasicAuth(); requests.Add(1) > 6 {
			return sim.Respond(r, http.StatusUnauthorized, fmt.Appendf(nil, `no access to %s for %s:%s; Post "http://backend%s": refused`, r.URL, user, password, r.URL.Path)), nil
		}
		return sim.Node{Chain: small}.RoundTrip(r)
	})))
	defer server.Close()
	dir, url := t.TempDir(), strings.Replace(server.URL, "//", "//SECRETuser:SECRETword@", 1)+"/v2/SECRETpath?key=SECRETquery"
	nestDir, tape := t.TempDir(), filepath.Join(dir, "t.tape")
	Check(t, small.Nest(fmt.Sprintf("seal_span = 5\nrpc_urls = [%q] # was %[1]s", url)).WriteTo(nestDir))
	Check(t, nest.Bundle{nest.ParityFile: fmt.Sprintf("[[references]]\nurl = %q\nGraphQL = %[1]q\nfile = %[1]q", url)}.WriteTo(nestDir))
	var seen bytes.Buffer
	var exits []int
	for _, args := range [][]string{
		{"backfill", "--dir", nestDir, "--data", dir + "/data", "--record", tape, "--window", "5", "--json"},
		{"backfill", "--dir", dir, "--replay", tape, "--exact", "--data", dir + "/again"},
		{"tape", "info", tape}, {"tape", "ls", tape}, {"backfill", "--rcp", url}, {"backfill", url},
		{"init", small.Token().Hex(), "--abi", nestDir + "/abis/token.json", "--dir", dir + "/new", "--rpc", url},
	} {
		exits = append(exits, cli.Run(t.Context(), args, &seen, &seen))
	}
	if !slices.Equal(exits, []int{3, 3, 0, 0, 2, 2, 0}) {
		t.Error(exits)
	}
	Check(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			seen.Write(ReadFile(t, path))
		}
		return err
	}))
	Must(io.Copy(&seen, Must(zstd.NewReader(bytes.NewReader(ReadFile(t, tape))))(t)))(t)
	if at := strings.Index(seen.String(), "SECRET"); at >= 0 || !strings.Contains(seen.String(), "no access to /v2/***") {
		t.Errorf("%.300s", seen.String()[max(0, at-100):])
	}
}
