package query_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

func TestMain(m *testing.M) {
	duck.UseChildProcesses()
	os.Exit(m.Run())
}

const (
	maxUint = "115792089237316195423570985008687907853269984665640564039457584007913129639935"
	// nextToMax is one less.
	nextToMax = "115792089237316195423570985008687907853269984665640564039457584007913129639934"

	alice = "0xa1b2c3d4e5f6a7b8c9d0e1f2a3b4c5d6e7f8a9b0"
	bob   = "0x00000000000000000000000000000000000000bb"
	// aliceChecksummed is how a wallet shows alice.
	aliceChecksummed = "0xA1b2C3d4E5f6a7B8c9D0e1F2a3B4c5D6e7F8a9B0"
)

// moves is seven rows in three segments. The first two are of 2023-11-19 in UTC, and the others of the next days.
var moves = []fixture.Row{
	{
		"block_number": "1", "block_timestamp": "1700438398", "from": bob, "to": alice, "value": "9", "delta": "-10", "small": "1000000000000000001",
		"flag": "true", "memo": aliceChecksummed, "rate": "9.50", "amounts": `["9","10"]`, "legs": `[{"size":"9","who":"` + alice + `","note":"9"}]`,
	},
	{
		"block_number": "2", "block_timestamp": "1700438399", "from": alice, "to": bob, "value": "10", "delta": "-9", "small": "1000000000000000000",
		"memo": "=1+1", "rate": "10.25", "amounts": `["10","` + maxUint + `"]`, "legs": `[{"size":"10","who":"` + bob + `","note":"10"}]`,
	},
	{"block_number": "11", "block_timestamp": "1700438400", "from": bob, "to": alice, "value": "1000000000000000000", "delta": "7", "rate": "0.00", "amounts": "[]", "legs": "[]"},
	{"block_number": "11", "block_timestamp": "1700438400", "log_index": "1", "from": bob, "to": bob, "value": "1000000000000000001", "rate": "1.00", "amounts": "[]", "legs": "[]"},
	{"block_number": "12", "block_timestamp": "1700442000", "from": bob, "to": bob, "value": "0", "flag": "true", "rate": "1.00", "amounts": "[]", "legs": "[]"},
	{"block_number": "21", "block_timestamp": "1700524800", "from": bob, "to": bob, "value": maxUint, "rate": "1.00", "amounts": "[]", "legs": "[]"},
	{"block_number": "22", "block_timestamp": "1700524801", "from": bob, "to": bob, "value": nextToMax, "rate": "1.00", "amounts": "[]", "legs": "[]"},
}

// project is a nest in a folder, with a dataset and an engine over it.
type project struct {
	t      testing.TB
	dir    string
	source *snapshot.Source
	engine *query.Engine
}

// newProject seals some rows of token__move. The folder's name means something to wildcards and to SQL.
func newProject(t testing.TB, rows []fixture.Row) *project {
	p := &project{t: t, dir: filepath.Join(t.TempDir(), "it's [a]=b*")}
	Check(t, fixture.MovesNest().WriteTo(p.dir))
	n := Must(nest.Load(nest.Dir(p.dir)))(t)

	data := filepath.Join(p.dir, "data")
	fixture.Seal(t, data, n, fixture.Batch(t, n, 0, 29, map[string][]fixture.Row{"token__move": rows}))
	p.source = snapshot.New(vfs.Default, data, n)
	p.engine = openEngine(t, p.source, query.DefaultLimits())
	return p
}

func openEngine(t testing.TB, source *snapshot.Source, limits query.Limits) *query.Engine {
	engine := Must(query.New(source, limits))(t)
	t.Cleanup(func() { Check(t, engine.Close()) })
	return engine
}

func (p *project) write(name, text string) {
	path := filepath.Join(p.dir, name)
	Check(p.t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(p.t, os.WriteFile(path, []byte(text), 0o644))
}

// answer returns a result's values joined by spaces and its rows by semicolons, or the error.
func (p *project) answer(statement string, params ...query.Param) string {
	result, err := p.engine.Query(p.t.Context(), statement, params...)
	if err != nil {
		return "error: " + err.Error()
	}

	var lines []string
	for _, row := range result.Rows {
		var cells []string
		for _, v := range row {
			if v.Null {
				v.Text = "NULL"
			}
			cells = append(cells, v.Text)
		}
		lines = append(lines, strings.Join(cells, " "))
	}
	return strings.Join(lines, "; ")
}

func (p *project) want(statement, want string, params ...query.Param) {
	p.t.Helper()
	if got := p.answer(statement, params...); got != want {
		p.t.Errorf("%s\n got: %s\nwant: %s", statement, got, want)
	}
}

// wantRefusal checks that a statement is refused with a message that has all the parts.
func (p *project) wantRefusal(statement string, parts ...string) {
	p.t.Helper()
	got := p.answer(statement)
	for _, part := range append(parts, "error: cannot run the statement") {
		if !strings.Contains(got, part) {
			p.t.Errorf("%s\n  got: %s\nlacks: %s", statement, got, part)
		}
	}
}
