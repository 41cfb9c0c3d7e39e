package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/mynah-indexer/mynah/indexer"
)

// stateFormat is the version of the state table, and of the rules for names and types.
const stateFormat = 1

const stateColumns = `format integer NOT NULL,
	dataset text NOT NULL,
	tables jsonb NOT NULL,
	entities jsonb NOT NULL,
	cursor text NOT NULL,
	block bigint NOT NULL,
	final_through bigint NOT NULL,
	commits bigint NOT NULL,
	updated_at timestamptz NOT NULL`

// state is the one row of the state table.
type state struct {
	dataset string
	// tables and entities give the definition of each table that the mirror has
	// made, by its name in the dataset. The mirror changes no other.
	tables, entities map[string]string

	cursor              indexer.Cursor
	block, finalThrough uint64
	// commits counts the changes to the row, which tells a session that another has been at work.
	commits uint64
}

// createState makes a state table whose row lists no table yet.
func (s *session) createState(ctx context.Context) error {
	return s.exec(ctx, fmt.Sprintf("CREATE TABLE %[1]s (%[2]s); INSERT INTO %[1]s VALUES (%[3]d, '', '{}', '{}', '', 0, 0, 0, now())",
		quote(s.schema, stateTable), stateColumns, stateFormat))
}

// lockState reads the state, and keeps other mirrors from it until the transaction ends.
func (s *session) lockState(ctx context.Context) (state, error) {
	var stored state
	var format int
	row := s.conn.QueryRow(ctx, fmt.Sprintf("SELECT format, dataset, tables, entities, cursor, block, final_through, commits FROM %s FOR UPDATE",
		quote(s.schema, stateTable)))
	err := row.Scan(&format, &stored.dataset, &stored.tables, &stored.entities, &stored.cursor, &stored.block, &stored.finalThrough, &stored.commits)
	if errors.Is(err, pgx.ErrNoRows) {
		return stored, fmt.Errorf("the schema %s %w: its table %s has been emptied", s.schema, ErrForeignSchema, stateTable)
	}
	if err != nil {
		return stored, err
	}

	if format > stateFormat {
		return stored, fmt.Errorf("%w: the schema %s has format %d, and this mynah knows formats up to %d; upgrade mynah",
			ErrConfig, s.schema, format, stateFormat)
	}
	return stored, nil
}

// lockUnchanged is lockState for a session that knows the state. It fails if that is no longer the stored one.
func (s *session) lockUnchanged(ctx context.Context) error {
	var commits uint64
	row := s.conn.QueryRow(ctx, fmt.Sprintf("SELECT commits FROM %s FOR UPDATE", quote(s.schema, stateTable)))
	if err := row.Scan(&commits); err != nil {
		return err
	}

	if commits != s.state.commits {
		return errCursorMoved
	}
	return nil
}

// saveTables stores which tables the mirror has made.
func (s *session) saveTables(ctx context.Context) error {
	// Maps of strings always encode.
	tables, _ := json.Marshal(s.state.tables)
	entities, _ := json.Marshal(s.state.entities)

	statement := fmt.Sprintf("UPDATE %s SET dataset = $1, tables = $2::jsonb, entities = $3::jsonb", quote(s.schema, stateTable))
	return s.exec(ctx, statement, s.state.dataset, string(tables), string(entities))
}

// saveCursor stores how far the mirror has got. Every transaction that changes anything ends with it.
func (s *session) saveCursor(ctx context.Context) error {
	s.state.commits++
	statement := fmt.Sprintf("UPDATE %s SET cursor = $1, block = $2, final_through = $3, commits = $4, updated_at = now()",
		quote(s.schema, stateTable))
	return s.exec(ctx, statement, string(s.state.cursor), s.state.block, s.state.finalThrough, s.state.commits)
}
