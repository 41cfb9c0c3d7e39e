package duck

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// child is DuckDB in a child process, which takes requests on its stdin and answers on its stdout.
type child struct {
	cmd       *exec.Cmd
	requests  *gob.Encoder
	responses *gob.Decoder
	stderr    bytes.Buffer
}

func startChild(memory uint64) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}

	c := &child{cmd: exec.Command(self)}
	// The child gets none of our environment, which may hold keys.
	c.cmd.Env = []string{workerVariable + "=" + strconv.FormatUint(memory, 10), "TZ=UTC", "MALLOC_ARENA_MAX=2"}
	c.cmd.Stderr = &c.stderr

	stdin, err := c.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.requests = gob.NewEncoder(stdin)
	c.responses = gob.NewDecoder(stdout)

	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *child) Pid() int { return c.cmd.Process.Pid }

func (c *child) Close() {
	// Either call fails only if the child has already gone.
	_ = c.cmd.Process.Kill()
	_ = c.cmd.Wait()
}

func (c *child) Query(ctx context.Context, request Request) ([][]Value, error) {
	stop := context.AfterFunc(ctx, func() { _ = c.cmd.Process.Kill() })
	defer stop()

	var answer response
	err := c.requests.Encode(request)
	if err == nil {
		err = c.responses.Decode(&answer)
	}

	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		c.Close()
		return nil, causeOfDeath(c.cmd.ProcessState.String(), c.stderr.String())
	case answer.TooLarge:
		return nil, ErrTooLarge
	case answer.Err != "":
		return nil, classify(answer.Err)
	}
	return answer.Rows, nil
}

// allocationFailure matches what the Go, C and C++ runtimes print when the hard limit refuses them memory.
var allocationFailure = regexp.MustCompile(`(?i)out of memory|bad_alloc|cannot allocate memory|pthread_create failed|failed to create new OS thread`)

// causeOfDeath says why a child ended, from its exit status and what it printed.
func causeOfDeath(status, stderr string) error {
	firstLine, _, _ := strings.Cut(stderr, "\n")
	switch {
	case allocationFailure.MatchString(stderr):
		return fmt.Errorf("%w: %s", ErrOutOfMemory, firstLine)
	case firstLine == "":
		return fmt.Errorf("%w (%s)", ErrCrashed, status)
	}
	return fmt.Errorf("%w (%s): %s", ErrCrashed, status, firstLine)
}
