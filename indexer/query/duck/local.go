package duck

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"strings"
)

// valueOverhead is the memory that a Value takes besides its text.
const valueOverhead = 24

// local is DuckDB in this process. A child process serves its parent from one of these.
type local struct {
	// databases is nil once the instance has been closed.
	databases map[string]database
}

// database keeps one connection, because variables and temporary objects belong to a connection.
type database struct {
	pool       *sql.DB
	connection *sql.Conn
}

func newLocal() *local { return &local{databases: map[string]database{}} }

func (l *local) Pid() int { return os.Getpid() }

func (l *local) Close() {
	for _, db := range l.databases {
		// The databases are in memory, so a failure to close one loses nothing.
		_ = db.connection.Close()
		_ = db.pool.Close()
	}
	l.databases = nil
}

func (l *local) Query(ctx context.Context, request Request) ([][]Value, error) {
	rows, tooLarge, err := l.run(ctx, request)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, classify(err.Error())
	case tooLarge:
		return nil, ErrTooLarge
	}
	return rows, nil
}

// classify tells a mistake in a statement from a failure of DuckDB, by the start of DuckDB's message.
func classify(message string) error {
	firstLine, _, _ := strings.Cut(message, "\n")
	kind, _, _ := strings.Cut(firstLine, ":")

	switch {
	case kind == "Out of Memory Error" || strings.HasSuffix(firstLine, "bad_alloc"):
		return fmt.Errorf("%w: %s", ErrOutOfMemory, firstLine)
	case kind == "INTERNAL Error" || kind == "FATAL Error":
		return fmt.Errorf("%w: %s", ErrCrashed, firstLine)
	}
	return Error(message)
}

func (l *local) connect(ctx context.Context, name string) (*sql.Conn, error) {
	if db, isOpen := l.databases[name]; isOpen {
		return db.connection, nil
	}
	if l.databases == nil {
		// A database that was made now would not have been locked down.
		return nil, sql.ErrConnDone
	}

	pool, err := sql.Open("duckdb", "?autoload_known_extensions=false&autoinstall_known_extensions=false")
	if err != nil {
		return nil, err
	}
	connection, err := pool.Conn(ctx)
	if err != nil {
		_ = pool.Close() // nothing has used it
		return nil, err
	}

	l.databases[name] = database{pool: pool, connection: connection}
	return connection, registerFunctions(connection)
}

func (l *local) run(ctx context.Context, request Request) (answer [][]Value, tooLarge bool, err error) {
	connection, err := l.connect(ctx, request.Database)
	if err != nil {
		return nil, false, err
	}

	args := make([]any, len(request.Args))
	for i, arg := range request.Args {
		args[i] = arg
	}
	rows, err := connection.QueryContext(ctx, request.SQL, args...)
	if err != nil {
		return nil, false, err
	}
	defer rows.Close()

	return collect(rows, request)
}

// collect reads all rows, unless they pass the request's bounds.
func collect(rows *sql.Rows, request Request) (answer [][]Value, tooLarge bool, err error) {
	columns, err := rows.Columns()
	if err != nil {
		return nil, false, err
	}
	scanned := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range scanned {
		targets[i] = &scanned[i]
	}

	size := 0
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, false, err
		}

		row := make([]Value, len(scanned))
		for i, v := range scanned {
			row[i] = Value{Text: v.String, Null: !v.Valid}
			size += len(v.String) + valueOverhead
		}
		answer = append(answer, row)

		tooMany := request.MaxRows > 0 && len(answer) > request.MaxRows
		tooLong := request.MaxBytes > 0 && size > request.MaxBytes
		if tooMany || tooLong {
			return nil, true, nil
		}
	}
	return answer, false, rows.Err()
}
