package mirror_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/big"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/internal/mirror"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// TestMain puts this test binary on the PATH as mynah.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"mynah": func() { os.Exit(cli.Main()) }})
}

// database is one of a server's, with a connection for the test's own statements.
type database struct {
	t      testing.TB
	server *Postgres
	url    string
	conn   *pgx.Conn
}

func startDatabase(t testing.TB) *database {
	d := &database{t: t, server: StartPostgres(t)}
	d.url = d.server.URL
	d.conn = d.connect()
	return d
}

// another creates a further database on the same server, which costs far less than a further server.
func (d *database) another(t testing.TB, name string) *database {
	d.exec("CREATE DATABASE " + name)
	other := &database{t: t, server: d.server, url: strings.Replace(d.url, "/postgres?", "/"+name+"?", 1)}
	other.conn = other.connect()
	return other
}

func (d *database) connect() *pgx.Conn {
	conn := Must(pgx.Connect(d.t.Context(), d.url+"&default_query_exec_mode=exec"))(d.t)
	d.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// crash stops the server without warning, and starts it again.
func (d *database) crash() {
	d.server.Stop()
	d.server.Start()
	d.conn = d.connect()
}

func (d *database) exec(statement string) {
	d.t.Helper()
	Must(d.conn.Exec(d.t.Context(), statement))(d.t)
}

// value returns the one value of a statement as text.
func (d *database) value(statement string) string {
	d.t.Helper()
	var text string
	Check(d.t, d.conn.QueryRow(d.t.Context(), "SELECT coalesce(("+statement+")::text, 'NULL')").Scan(&text))
	return text
}

func (d *database) options(source *snapshot.Source) mirror.Options {
	return mirror.Options{Source: source, URL: d.url, Schema: "mynah", Poll: 10 * time.Millisecond, Log: slog.New(slog.DiscardHandler)}
}

// contents reads a dataset's tables and entities straight from its files, so no feed is involved.
func contents(t testing.TB, source *snapshot.Source) map[string][]string {
	snap := Must(source.Take(t.Context()))(t)
	defer snap.Release()

	all := map[string][]string{}
	add := func(table string, cells []string) {
		all[table] = append(all[table], strings.ReplaceAll(strings.Join(cells, "|"), "\x00", "\uFFFD"))
	}

	Check(t, snap.Read(snap.From, snap.Next-1, snapshot.AllTables, func(batch *rows.Batch) error {
		for _, table := range batch.Tables {
			// An empty table is listed too.
			all[table.Name] = slices.Grow(all[table.Name], table.Len())
			for row := range table.Len() {
				var cells []string
				for i, field := range table.Fields {
					cells = append(cells, table.Columns[i].Format(field.Type, row))
				}
				add(table.Name, cells)
			}
		}
		return nil
	}))

	for _, entity := range Must(snap.Entities())(t) {
		Check(t, entity.Err)
		Check(t, snap.Hot.EntityRows(entity.Name, nil, func(_ []byte, values [][]byte) (bool, error) {
			var cells []string
			for _, value := range values {
				if value == nil {
					value = []byte("NULL")
				}
				cells = append(cells, string(value))
			}
			add(entity.Name, cells)
			return true, nil
		}))
	}
	return all
}

// mirrored returns the rows of one of the mirror's tables, spelled as contents spells them.
func (d *database) mirrored(table string) []string {
	cells := d.value(fmt.Sprintf(`SELECT string_agg(format(
			CASE data_type WHEN 'jsonb' THEN $$replace(%%I::text, ', ', ',')$$ ELSE $$coalesce(%%I::text, 'NULL')$$ END, column_name), ', ' ORDER BY ordinal_position)
		FROM information_schema.columns WHERE table_schema = 'mynah' AND table_name = '%s' AND column_name <> '_key'`, table))
	found := Must(d.conn.Query(d.t.Context(), fmt.Sprintf("SELECT array_to_string(ARRAY[%s], '|') FROM mynah.%s", cells, table)))(d.t)
	return Must(pgx.CollectRows(found, pgx.RowTo[string]))(d.t)
}

var fraction = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d{1,4})?$`)

// normalize sorts rows, and spells each number in one way, since numeric keeps a number's value but not its exponent.
func normalize(lines []string) {
	for i, line := range lines {
		cells := strings.Split(line, "|")
		for j, cell := range cells {
			if strings.ContainsAny(cell, ".eE") && fraction.MatchString(cell) {
				number, _ := new(big.Rat).SetString(cell)
				cells[j] = number.RatString()
			}
		}
		lines[i] = strings.Join(cells, "|")
	}
	slices.Sort(lines)
}

// difference says how the mirror differs from the dataset. It is empty if it does not.
func (d *database) difference(source *snapshot.Source) string {
	for table, want := range contents(d.t, source) {
		got := d.mirrored(table)
		normalize(got)
		normalize(want)
		for i := range min(len(got), len(want)) {
			if got[i] != want[i] {
				return fmt.Sprintf("%s has %q where the dataset has %q", table, got[i], want[i])
			}
		}
		if len(got) != len(want) {
			return fmt.Sprintf("%s has %d rows, and the dataset %d", table, len(got), len(want))
		}
	}
	return ""
}

func (d *database) mustEqual(source *snapshot.Source) {
	d.t.Helper()
	if difference := d.difference(source); difference != "" {
		d.t.Fatal(difference)
	}
}

// awaitBlock waits until the mirror is as of a block.
func (d *database) awaitBlock(block uint64) {
	d.t.Helper()
	Eventually(d.t, fmt.Sprint("the mirror to reach block ", block), func() bool {
		return d.value("SELECT to_regclass('mynah._mirror')") != "NULL" && d.value("SELECT block FROM mynah._mirror") == fmt.Sprint(block)
	})
}
