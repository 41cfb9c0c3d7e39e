package trial

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/trial/process"
	"github.com/mynah-indexer/mynah/harness/internal/trial/scenario"
)

// session is the surroundings of the program for one scenario: its provider, folder and variables.
type session struct {
	config   *Config
	expected expectations
	env      environment
	runner   *process.Runner
	director *scenario.Director
	server   *http.Server
	// signalled says that the director has stopped the program since its last start.
	signalled atomic.Bool

	// lastBlockAt is when the last block with logs appeared, if the rows were wrong until then.
	lastBlockAt atomic.Pointer[time.Time]
}

// Signal and Clock make the session a scenario.Program.

func (s *session) Signal(signal syscall.Signal) {
	s.signalled.Store(true)
	s.runner.Signal(signal)
}

func (s *session) Clock() time.Duration { return s.runner.Clock() }

// open makes the folder, and starts serving the plan on loopback.
func (s *session) open(ctx context.Context, ground *Ground, plan scenario.Plan, folder string) error {
	scratch := filepath.Join(folder, "scratch")
	if err := os.MkdirAll(scratch, 0o755); err != nil {
		return err
	}
	output, err := os.OpenFile(filepath.Join(folder, "output.txt"), os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	s.runner = &process.Runner{Dir: s.config.Dir, Output: output}

	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	listener, err := listen(ctx)
	if err != nil {
		return err
	}

	address := listener.Addr().String()
	s.env = environment{
		"MYNAH_RPC":       "http://" + address,
		"MYNAH_STATE_RPC": "",
		"MYNAH_TRACE_RPC": "",
		"MYNAH_WS":        "ws://" + address,
		"MYNAH_IPFS":      "http://" + address,
		"MYNAH_CHAIN_ID":  fmt.Sprint(ground.chain.ID),
		"MYNAH_FROM":      fmt.Sprint(ground.chain.From),
		"MYNAH_TO":        fmt.Sprint(ground.chain.To),
		"MYNAH_SCRATCH":   scratch,
		"MYNAH_RUN":       filepath.Base(folder),
		"MYNAH_PORT":      fmt.Sprint(port),
	}
	s.env.addTable(s.config.Program.Env)
	s.runner.Env = s.env.list()

	// A tenth of the patience is long enough for a program to act, and short enough to wait for often.
	s.director = scenario.NewDirector(plan, s, s.config.Program.patience/10)
	s.runner.Answering = s.director.Answering
	s.director.BeforeLastBlock = func() { s.noteLastBlock(ctx) }
	s.server = &http.Server{Handler: s.director.Handler(), ReadHeaderTimeout: time.Minute}
	go s.server.Serve(listener) //nolint:errcheck // It ends when the server is closed.
	return nil
}

func (s *session) close() {
	// Nothing is left to lose, so errors in closing do not matter.
	if s.server != nil {
		_ = s.server.Close()
	}
	if s.runner != nil {
		_ = s.runner.Output.Close()
	}
}

func listen(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
}

func freePort(ctx context.Context) (int, error) {
	listener, err := listen(ctx)
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// prepareLimit bounds the prepare command, which may have to build the program.
const prepareLimit = 30 * time.Minute

// prepare runs the prepare command, if there is one. Its time and memory are not the program's.
func (s *session) prepare(ctx context.Context) error {
	if len(s.config.Program.Prepare) == 0 {
		return nil
	}

	runner := &process.Runner{Dir: s.runner.Dir, Env: s.runner.Env, Output: s.runner.Output}
	run, err := runner.Start(s.env.expandAll(s.config.Program.Prepare))
	if err != nil {
		return fmt.Errorf("%w: prepare cannot be started: %w", ErrSetup, err)
	}
	defer run.Kill()

	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(prepareLimit):
		err = fmt.Errorf("it took more than %s", prepareLimit)
	case <-run.Exited():
		err = run.Err()
	}
	if err != nil {
		return fmt.Errorf("%w: prepare failed: %w\n%s", ErrSetup, err, strings.Join(s.lastOutput(), "\n"))
	}
	return nil
}

func (s *session) start() (*process.Run, error) {
	s.signalled.Store(false)
	s.director.Starting()

	run, err := s.runner.Start(s.env.expandAll(s.config.Program.Command))
	if err != nil {
		return nil, fmt.Errorf("%w: the program cannot be started: %w", ErrSetup, err)
	}
	return run, nil
}

// noteLastBlock starts the measurement of the time from a block to its rows. If the rows are right
// already, the block adds none, and there is nothing to measure.
func (s *session) noteLastBlock(ctx context.Context) {
	check, err := s.expected.check(ctx, s.env)
	if err == nil && !check.right() {
		s.lastBlockAt.Store(new(time.Now()))
	}
}

var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")

// lastOutput returns the last few lines that the program printed.
func (s *session) lastOutput() []string {
	const mostBytes, mostLines = 4096, 6

	info, err := s.runner.Output.Stat()
	if err != nil {
		return nil
	}
	text := make([]byte, min(info.Size(), mostBytes))
	if _, err := s.runner.Output.ReadAt(text, info.Size()-int64(len(text))); err != nil && !errors.Is(err, io.EOF) {
		return nil
	}

	var lines []string
	for line := range bytes.Lines(colourCode.ReplaceAll(text, nil)) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			lines = append(lines, fmt.Sprintf("%.240s", line))
		}
	}
	return lines[max(0, len(lines)-mostLines):]
}
