package parity

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/mattn/go-sqlite3"
)

// sqliteReader streams the rows of one statement. It opens the file for reading
// only, and another program may be writing it meanwhile.
func sqliteReader(ctx context.Context, path, statement string) rowReader {
	return func(want *selection, take rowTaker) error {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()

		db, err := openSQLite(path)
		if err != nil {
			return err
		}
		defer db.Close()

		result, err := db.QueryContext(ctx, statement)
		if err != nil {
			return sqliteFailure(ctx, err)
		}
		defer result.Close()
		if err := readSQLRows(result, want, take); err != nil {
			return err
		}
		return sqliteFailure(ctx, result.Err())
	}
}

func openSQLite(path string) (*sql.DB, error) {
	// SQLite's own message for a missing file does not say that it is missing.
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}

	location := url.URL{Scheme: "file", Path: absolute, RawQuery: "mode=ro&_busy_timeout=10000"}
	return sql.Open("sqlite3", location.String())
}

func readSQLRows(result *sql.Rows, want *selection, take rowTaker) error {
	header, err := result.Columns()
	if err != nil {
		return err
	}
	positions, err := want.useAll(header)
	if err != nil {
		return err
	}

	values := make([]any, len(header))
	pointers := make([]any, len(header))
	for i := range values {
		pointers[i] = &values[i]
	}

	row := make([]string, len(positions))
	for place := 1; result.Next(); place++ {
		if err := result.Scan(pointers...); err != nil {
			return err
		}
		for i, position := range positions {
			row[i] = sqliteValue(values[position], want.columns[i].kind)
		}
		if err := take(row, place); err != nil {
			return err
		}
	}
	return nil
}

func sqliteValue(value any, k kind) string {
	switch v := value.(type) {
	case nil:
		return null
	case string:
		return v
	case []byte:
		return spellBytes(v, k)
	case time.Time:
		// The driver parses columns that are declared as dates or times.
		return v.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}

// sqliteFailure marks trouble that may pass. It returns nil for nil.
func sqliteFailure(ctx context.Context, err error) error {
	failure, _ := errors.AsType[sqlite3.Error](err)
	if err != nil && (ctx.Err() != nil || failure.Code == sqlite3.ErrBusy) {
		return unfinished{err}
	}
	return err
}
