package parity

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// postgresSetup keeps a statement from writing, and has values spelled exactly, whatever the server's defaults are.
const postgresSetup = `BEGIN READ ONLY;
SET LOCAL client_encoding = 'UTF8';
SET LOCAL DateStyle = 'ISO';
SET LOCAL TimeZone = 'UTC';
SET LOCAL bytea_output = 'hex';
SET LOCAL extra_float_digits = 3`

// postgresReader streams the rows of one statement, in the server's own text for each value.
func postgresReader(ctx context.Context, connection, statement string) rowReader {
	return func(want *selection, take rowTaker) error {
		ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
		defer cancel()

		conn, err := connectPostgres(ctx, connection)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		if err := conn.Exec(ctx, postgresSetup).Close(); err != nil {
			return postgresFailure(err)
		}

		description, err := conn.Prepare(ctx, "", statement, nil)
		if err != nil {
			return postgresFailure(err)
		}
		var header []string
		for _, field := range description.Fields {
			header = append(header, field.Name)
		}
		positions, err := want.useAll(header)
		if err != nil {
			return err
		}

		result := conn.ExecPrepared(ctx, description.Name, nil, nil, nil)
		row := make([]string, len(positions))
		for place := 1; result.NextRow(); place++ {
			for i, position := range positions {
				row[i] = postgresValue(result.Values()[position], description.Fields[position], want.columns[i].kind)
			}
			if err := take(row, place); err != nil {
				return err
			}
		}
		if _, err := result.Close(); err != nil {
			return postgresFailure(err)
		}
		return nil
	}
}

func postgresValue(text []byte, field pgconn.FieldDescription, k kind) string {
	if text == nil {
		return null
	}
	if field.DataTypeOID == pgtype.ByteaOID {
		data, _ := hex.DecodeString(strings.TrimPrefix(string(text), `\x`)) // The setup asked for hex.
		return spellBytes(data, k)
	}
	return string(text)
}

// postgresFailure tells a mistake in the statement from trouble that may pass.
func postgresFailure(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// These classes are bad data, a write in a read-only transaction, and bad syntax, names or rights.
		for _, class := range []string{"22", "25", "42"} {
			if strings.HasPrefix(refusal.Code, class) {
				return err
			}
		}
	}
	return unfinished{err}
}

// connectPostgres returns no error that repeats any part of the connection string. When
// a password has an unescaped @ or /, pieces of it are taken for the host or the database.
func connectPostgres(ctx context.Context, connection string) (*pgconn.PgConn, error) {
	config, err := pgconn.ParseConfig(connection)
	if err != nil {
		return nil, errors.New("postgres is not a valid connection string; write postgres://user:password@host:5432/database, " +
			"percent-encode any special character, and check that its variables are set")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 30*time.Second)

	conn, err := pgconn.ConnectConfig(ctx, config)
	if err == nil {
		return conn, nil
	}
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case refused && strings.HasPrefix(refusal.Code, "28"):
		return nil, errors.New("the server refuses the user or the password")
	case refused && refusal.Code == "3D000":
		return nil, errors.New("the server has no such database")
	case refused:
		return nil, unfinished{fmt.Errorf("PostgreSQL refuses the connection with SQLSTATE %s", refusal.Code)}
	}
	return nil, unfinished{fmt.Errorf("cannot reach PostgreSQL: %s", networkCause(err))}
}

func networkCause(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its host was not found"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if pgconn.Timeout(err) {
		return "it did not answer in time"
	}
	return "the handshake failed; check its port, sslmode and certificates"
}
