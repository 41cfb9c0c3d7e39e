// Package duck runs DuckDB, either in a child process or in the program's own.
//
// DuckDB's memory limit does not count all that a statement allocates, and some
// statements crash it. A child process can be given a hard limit and can be
// killed, so that no statement harms the next one or the indexer. The child is a
// second copy of the program's binary, so the program has to agree to that: it
// calls [UseChildProcesses] at the start of main.
//
// Importing the package does nothing. In a program that has not made the call,
// DuckDB runs in the program's own process. Statements then give the same
// answers, but only DuckDB's own limit bounds their memory, and a crash of DuckDB
// ends the program. Do not run a stranger's statements in that way.
package duck

import (
	"context"
	"errors"
)

// Request is one statement for one of an instance's in-memory databases.
type Request struct {
	// Database names the database, which is made when it is first named.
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

var (
	// ErrTooLarge means that an answer went past the bounds of its request.
	ErrTooLarge = errors.New("the result is too large")
	// ErrOutOfMemory means that a statement needed more memory than it may have.
	ErrOutOfMemory = errors.New("the SQL engine ran out of memory")
	// ErrCrashed means that DuckDB failed for a reason of its own, or that its process was ended from outside.
	ErrCrashed = errors.New("the SQL engine crashed")
)

// Error is DuckDB's own message about a statement.
type Error string

func (e Error) Error() string { return string(e) }

// Instance is a running DuckDB. It takes one request at a time.
type Instance interface {
	// Query runs a request. After any error but an Error or ErrTooLarge, the instance must be closed.
	Query(ctx context.Context, request Request) ([][]Value, error)
	// Pid identifies the process in which DuckDB runs, for those who measure it.
	Pid() int
	// Close ends the instance, which holds nothing that could be lost.
	Close()
}

// Start starts DuckDB. If it runs in a child process, that may allocate about the given number of bytes.
func Start(memory uint64) (Instance, error) {
	if useChildren.Load() {
		return startChild(memory)
	}
	return newLocal(), nil
}
