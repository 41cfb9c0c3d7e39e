package duck

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	_ "github.com/duckdb/duckdb-go/v2" // the driver
)

const workerVariable = "MYNAH_SQL_WORKER"

// init turns the process into a worker if Start made it. Doing it here lets any
// binary that links this package, a test too, serve as its own child.
func init() {
	memory, err := strconv.ParseUint(os.Getenv(workerVariable), 10, 64)
	if err != nil {
		return
	}
	signal.Ignore(os.Interrupt) // the parent decides what Ctrl-C means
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
	limit := bytes + bytes/4 + (384+32*uint64(runtime.NumCPU()))<<20
	var current syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &current); err != nil {
		return err
	}
	limit = min(limit, current.Max)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: limit, Max: limit})
}

func serve() {
	requests := make(chan Request)
	go func() {
		for in := gob.NewDecoder(bufio.NewReader(os.Stdin)); ; {
			var request Request
			if in.Decode(&request) != nil {
				os.Exit(0) // the parent has gone, even if a statement is still running
			}
			requests <- request
		}
	}()
	out, databases := gob.NewEncoder(os.Stdout), map[string]*sql.Conn{}
	for request := range requests {
		r, err := run(databases, request)
		if err != nil {
			r = response{Err: err.Error()}
		}
		if out.Encode(r) != nil {
			return
		}
	}
}

func run(databases map[string]*sql.Conn, request Request) (r response, err error) {
	ctx := context.Background()
	if databases[request.Database] == nil {
		db, err := sql.Open("duckdb", "?autoload_known_extensions=false&autoinstall_known_extensions=false")
		if err != nil {
			return r, err
		}
		if databases[request.Database], err = db.Conn(ctx); err != nil {
			return r, err
		}
	}
	args := make([]any, len(request.Args))
	for i, arg := range request.Args {
		args[i] = arg
	}
	rows, err := databases[request.Database].QueryContext(ctx, request.SQL, args...)
	if err != nil {
		return r, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return r, err
	}
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for size := 0; rows.Next(); {
		if err := rows.Scan(targets...); err != nil {
			return r, err
		}
		row := make([]Value, len(values))
		for i, v := range values {
			row[i], size = Value{v.String, !v.Valid}, size+len(v.String)+24
		}
		if r.Rows = append(r.Rows, row); request.MaxRows > 0 && len(r.Rows) > request.MaxRows || request.MaxBytes > 0 && size > request.MaxBytes {
			return response{TooLarge: true}, nil
		}
	}
	return r, rows.Err()
}
