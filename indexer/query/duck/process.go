// Package duck runs DuckDB in a child process of the same binary.
//
// DuckDB's own memory limit does not count all that a statement allocates, and
// some statements crash it or leave it unusable. A process can be given a hard
// limit and can be killed, so no statement reaches the next one or the indexer.
package duck

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
)

// Request is one statement for one of the process's in-memory databases.
type Request struct {
	Database string
	SQL      string
	Args     []string
	// MaxRows and MaxBytes bound the answer, if they are above zero.
	MaxRows, MaxBytes int
}

// Value is a value as DuckDB spells it. The statement must cast what is not text.
type Value struct {
	Text string
	Null bool
}

type response struct {
	Rows     [][]Value
	Err      string
	TooLarge bool
}

var (
	// ErrTooLarge means that an answer went past its bounds.
	ErrTooLarge = errors.New("the result is too large")
	// ErrDied means that the process ended, as it does when it runs out of memory.
	ErrDied = errors.New("the SQL engine stopped")
)

// Error is DuckDB's own message about a statement.
type Error string

func (e Error) Error() string { return string(e) }

// Process is a running child. It takes one request at a time.
type Process struct {
	cmd    *exec.Cmd
	in     *gob.Encoder
	out    *gob.Decoder
	stderr bytes.Buffer
}

// Start starts a child in a folder, which may allocate the given number of bytes.
func Start(dir string, memory uint64) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// It gets none of our environment, which may hold keys. It ends when its stdin does.
	p := &Process{cmd: exec.Command(self)}
	p.cmd.Env, p.cmd.Stderr = []string{workerVariable + "=" + strconv.FormatUint(memory, 10), "TZ=UTC", "MALLOC_ARENA_MAX=2"}, &p.stderr
	p.cmd.Dir = dir
	in, inErr := p.cmd.StdinPipe()
	out, outErr := p.cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	p.in, p.out = gob.NewEncoder(in), gob.NewDecoder(out)
	return p, p.cmd.Start()
}

// Query runs a request. After any error but an Error or ErrTooLarge, the process is gone.
func (p *Process) Query(ctx context.Context, request Request) ([][]Value, error) {
	defer context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })()
	var r response
	err := p.in.Encode(request)
	if err == nil {
		err = p.out.Decode(&r)
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		p.Close()
		line, _, _ := bytes.Cut(p.stderr.Bytes(), []byte("\n"))
		return nil, fmt.Errorf("%w (%s): %s", ErrDied, p.cmd.ProcessState, line)
	case r.TooLarge:
		return nil, ErrTooLarge
	case r.Err != "":
		return nil, Error(r.Err)
	}
	return r.Rows, nil
}

// Pid identifies the process, for those who measure it.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Close ends the process. It holds nothing that could be lost.
func (p *Process) Close() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
