package mirror

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/mynah-indexer/mynah/indexer"
)

// beginTransaction bounds the waits for other sessions' locks, and how long a
// vanished mirror can hold its own. Every DELETE has an index to use, which the
// planner would pass over for a table that was filled since it was last analyzed.
const beginTransaction = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL lock_timeout = '1min';
	SET LOCAL idle_in_transaction_session_timeout = '10min';
	SET LOCAL enable_seqscan = off;
	SET LOCAL jit = off`

// session writes to a schema over one connection. After any error it must be given up.
type session struct {
	conn   *pgx.Conn
	schema string
	// committed is told of each commit, with the rows that it wrote.
	committed func(block, rows uint64)

	// state is as it was last committed, except that its lists of tables include the open transaction's changes.
	state state
	// open describes the open transaction, if there is one.
	open *transaction
}

type transaction struct {
	rows uint64
	// reorgFrom is the first block that was taken back, if any was.
	reorgFrom *uint64
}

// notification is the payload of a commit's NOTIFY.
type notification struct {
	Block        uint64  `json:"block"`
	FinalThrough uint64  `json:"final_through"`
	ReorgFrom    *uint64 `json:"reorg_from"`
}

// table returns the quoted name of the copy of a table or an entity.
func (s *session) table(name string) string { return quote(s.schema, postgresName(name)) }

func (s *session) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.conn.Exec(ctx, statement, args...)
	return err
}

// begin opens a transaction if none is open, and makes sure that the schema is still as this session left it.
func (s *session) begin(ctx context.Context) error {
	if s.open != nil {
		return nil
	}
	if err := s.exec(ctx, beginTransaction); err != nil {
		return err
	}
	if err := s.lockUnchanged(ctx); err != nil {
		return err
	}

	s.open = &transaction{}
	return nil
}

func (s *session) copyRows(ctx context.Context, encoded *encodedRows) error {
	if err := s.begin(ctx); err != nil {
		return err
	}

	s.open.rows += encoded.count
	statement := fmt.Sprintf("COPY %s FROM STDIN", s.table(encoded.table))
	_, err := s.conn.PgConn().CopyFrom(ctx, bytes.NewReader(encoded.text), statement)
	return err
}

// takeBack deletes every table's rows from a block on.
func (s *session) takeBack(ctx context.Context, from uint64) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	if s.open.reorgFrom == nil || from < *s.open.reorgFrom {
		s.open.reorgFrom = &from
	}

	// One round trip serves all tables.
	var statements []byte
	for name := range s.state.tables {
		statements = fmt.Appendf(statements, "DELETE FROM %s WHERE block_number >= %d;", s.table(name), from)
	}
	return s.exec(ctx, string(statements))
}

func (s *session) deleteKeys(ctx context.Context, entity string, keys [][]byte) error {
	if err := s.begin(ctx); err != nil {
		return err
	}
	return s.exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE %s = ANY($1::bytea[])", s.table(entity), quote(keyColumn)), keys)
}

// resetEntity leaves an entity with an empty table of the right columns.
func (s *session) resetEntity(ctx context.Context, entity *indexer.Table) error {
	if err := s.begin(ctx); err != nil {
		return err
	}

	// DELETE, unlike TRUNCATE, lets readers see the old rows until the commit.
	existing, exists := s.state.entities[entity.Name]
	if existing == definition(entity) {
		return s.exec(ctx, "DELETE FROM "+s.table(entity.Name))
	}

	if exists {
		if err := s.dropTable(ctx, entity.Name); err != nil {
			return err
		}
	}
	if err := s.createTable(ctx, entity); err != nil {
		return err
	}

	s.state.entities[entity.Name] = definition(entity)
	return s.saveTables(ctx)
}

// commit stores the cursor of a progress and ends the transaction. It does nothing if there is no news.
func (s *session) commit(ctx context.Context, progress indexer.Change) error {
	if s.open == nil && progress.Cursor == s.state.cursor {
		return nil
	}
	if err := s.begin(ctx); err != nil {
		return err
	}

	s.state.cursor = progress.Cursor
	s.state.block = progress.Block
	s.state.finalThrough = max(progress.Progress.UnfinalFrom, 1) - 1
	if err := s.saveCursor(ctx); err != nil {
		return err
	}

	payload, err := json.Marshal(notification{Block: s.state.block, FinalThrough: s.state.finalThrough, ReorgFrom: s.open.reorgFrom})
	if err != nil {
		return err
	}
	if err := s.exec(ctx, "SELECT pg_notify($1, $2)", s.schema, string(payload)); err != nil {
		return err
	}
	if err := s.exec(ctx, "COMMIT"); err != nil {
		return err
	}

	s.committed(s.state.block, s.open.rows)
	s.open = nil
	return nil
}
