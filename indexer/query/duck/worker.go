package duck

import (
	"bufio"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
)

// workerVariable marks a process as a child, and holds its memory limit in bytes.
const workerVariable = "MYNAH_SQL_WORKER"

var useChildren atomic.Bool

// UseChildProcesses makes every later Start run DuckDB in a child process with a
// hard memory limit. Call it first in main or TestMain: the child is the same
// binary, and there this call serves the parent's requests and never returns.
func UseChildProcesses() {
	memory, err := strconv.ParseUint(os.Getenv(workerVariable), 10, 64)
	if err != nil {
		useChildren.Store(true)
		return
	}

	// The parent decides what Ctrl-C means.
	signal.Ignore(os.Interrupt)

	if err := limitMemory(memory); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	serve()
	os.Exit(0)
}

// limitMemory bounds the address space that can be written to. That counts
// thread stacks and reserves that are never touched, hence the allowance.
func limitMemory(bytes uint64) error {
	var current syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &current); err != nil {
		return err
	}

	allowance := bytes/4 + (384+32*uint64(runtime.NumCPU()))<<20
	limit := min(bytes+allowance, current.Max)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit})
}

// response is a child's answer to one Request.
type response struct {
	Rows     [][]Value
	Err      string
	TooLarge bool
}

// serve answers the requests on stdin, one after another.
func serve() {
	requests := make(chan Request)
	go readRequests(requests)

	databases := newLocal()
	out := gob.NewEncoder(os.Stdout)
	for request := range requests {
		rows, tooLarge, err := databases.run(context.Background(), request)
		answer := response{Rows: rows, TooLarge: tooLarge}
		if err != nil {
			answer = response{Err: err.Error()}
		}

		if err := out.Encode(answer); err != nil {
			return
		}
	}
}

// readRequests runs beside the statements, so that the child ends with its parent even in the middle of one.
func readRequests(requests chan<- Request) {
	in := gob.NewDecoder(bufio.NewReader(os.Stdin))
	for {
		var request Request
		if err := in.Decode(&request); err != nil {
			os.Exit(0)
		}
		requests <- request
	}
}
