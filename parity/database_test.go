package parity_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/parity"
)

const (
	largest = "115792089237316195423570985008687907853269984665640564039457584007913129639935"
	ourRows = `FROM (VALUES
		(7, '0xabcd', '` + largest + `'::BIGNUM, 0.1::DOUBLE + 0.2::DOUBLE, true, '', TIMESTAMP '2026-01-02 03:04:05'),
		(8, '0x00ff', -1500, 1e300, false, NULL, NULL)) t(block_number, tx_hash, value, rate, ok, note, seen)`
)

// checkDatabase compares ourRows with a table called transfers, before and after planting faults in it.
func checkDatabase(t *testing.T, runner parity.Runner, ref parity.Reference, execute func(statement string)) {
	ref.Name = "theirs"
	ref.Query = ourRows
	ref.Key = []string{"block_number"}
	compare := func(statement string) string {
		ref.SQL = statement
		return outcome(runner.Compare(t.Context(), ref))
	}

	wantText(t, compare("SELECT * FROM transfers;"), "pass: 2 rows compared")
	wantText(t, compare("SELECT * FROM transfers WHERE block_number = 7"), "fail: 1 rows compared; 1 missing from the reference")
	wantText(t, compare(`SELECT "blockNumber" FROM (SELECT 1 AS "blockNumber") t WHERE false`), "error: cannot compare", `no column "tx_hash"`)
	wantText(t, compare("SELECT * FROM absent"), "error: cannot compare", "absent")
	wantText(t, compare("DELETE FROM transfers RETURNING *"), "error: cannot compare", "read", "only")

	execute("UPDATE transfers SET value = '" + strings.Replace(largest, "35", "34", 1) + "', note = NULL WHERE block_number = 7")
	wantText(t, compare("SELECT * FROM transfers"), "fail: 2 rows compared; 1 differ in value, 1 differ in note; the first is in block 7")
}

func TestSQLiteIsReadWhileItsWriterHasItOpen(t *testing.T) {
	t.Parallel()
	runner, dir := newRunner(t)
	runner.Env = []string{"NAME=their rows?#"}
	ref := parity.Reference{SQLite: "$NAME.db", Query: "SELECT 1 AS k", Key: []string{"k"}, SQL: "SELECT 1 AS k"}

	_, err := runner.Compare(t.Context(), ref)
	if entries := Must(os.ReadDir(dir))(t); !errors.Is(err, parity.ErrSource) || len(entries) > 0 {
		t.Errorf("a missing file gives %v, and leaves %v", err, entries)
	}

	db := Must(sql.Open("sqlite3", "file:"+filepath.Join(dir, "their%20rows%3F%23.db")+"?_journal_mode=WAL"))(t)
	defer db.Close()
	execute := func(statement string) { Must(db.ExecContext(t.Context(), statement))(t) }
	execute(`CREATE TABLE transfers (block_number INTEGER, tx_hash BLOB, value TEXT, rate REAL, ok INTEGER, note TEXT, seen DATETIME);
		INSERT INTO transfers VALUES (7, x'ABCD', '` + largest + `', 0.1 + 0.2, 1, '', '2026-01-02 03:04:05'), (8, '0x00FF', -1500, 1e300, 0, NULL, NULL)`)
	checkDatabase(t, runner, ref, execute)
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server := StartPostgres(t)
	runner, _ := newRunner(t)
	runner.Env = []string{"DATABASE_URL=" + server.URL}

	conn := Must(pgconn.Connect(t.Context(), server.URL))(t)
	defer conn.Close(t.Context())
	execute := func(statement string) { Check(t, conn.Exec(t.Context(), statement).Close()) }
	for _, setting := range []string{"DateStyle = 'German'", "TimeZone = 'Asia/Kolkata'", "bytea_output = 'escape'", "extra_float_digits = 0"} {
		execute("ALTER DATABASE postgres SET " + setting)
	}
	execute(`CREATE TABLE transfers (block_number bigint, tx_hash bytea, value numeric(78, 0), rate float8, ok bool, note text, seen timestamptz);
		INSERT INTO transfers VALUES (7, '\xabcd', ` + largest + `, 0.1::float8 + 0.2, true, '', '2026-01-02 03:04:05Z'), (8, '\x00ff', -1500, 1e300, false, NULL, NULL)`)
	checkDatabase(t, runner, parity.Reference{Postgres: "$DATABASE_URL"}, execute)

	failsWith := func(connection, want string) {
		t.Helper()
		got := outcome(runner.Compare(t.Context(), parity.Reference{Query: "SELECT 1 AS k", Key: []string{"k"}, Postgres: connection, SQL: "SELECT 1 AS k"}))
		wantText(t, got, want)
		if strings.Contains(got, "SECRET") {
			t.Errorf("the password is shown: %s", got)
		}
	}
	failsWith(strings.Replace(server.URL, PostgresPassword, "SECRETbutWrong", 1), "refuses the user or the password")
	failsWith(strings.Replace(server.URL, "/postgres?", "/SECRET?", 1), "no such database")
	failsWith(strings.Replace(server.URL, PostgresPassword, "SECRET%zz", 1), "not a valid connection string")
	failsWith("host=127.0.0.1 password='SECRET", "not a valid connection string")
	server.Stop()
	failsWith(server.URL, "cannot reach PostgreSQL: connection refused")
}

func TestATapesCopyOfADatabaseReferenceHasNoPasswordAndIsNotRun(t *testing.T) {
	t.Parallel()
	files := chain.Nest("")
	for i, source := range []string{"postgres = 'postgres://u:SECRET@127.0.0.1/db'", "sqlite = 'SECRET.db'"} {
		files[nest.ParityFile] += fmt.Sprintf("[[references]]\nname = 'r%d'\nquery = 'SELECT 1 AS k'\nkey = ['k']\nsql = 'SELECT SECRET'\n%s\n", i, source)
	}
	copied := Must(Must(nest.Load(files))(t).Bundle())(t)
	if strings.Contains(copied[nest.ParityFile], "SECRET") {
		t.Errorf("the copy is %s", copied[nest.ParityFile])
	}

	references := Must(parity.LoadReferences(copied))(t)
	if len(references) != 2 {
		t.Fatalf("the references are %v", references)
	}
	for _, ref := range references {
		wantText(t, outcome(parity.Runner{Files: copied}.Compare(t.Context(), ref)), "not compared")
	}
}
