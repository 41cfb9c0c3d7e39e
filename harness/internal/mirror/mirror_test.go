package mirror_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/internal/mirror"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

func tokenChain() *sim.Chain {
	return sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 400, Events: 4000, Strings: true})
}

// withEntities adds an entity whose rows change, and one whose rows a reorg removes.
func withEntities(files nest.Bundle) nest.Bundle {
	fixture.AddEntity(files, "holdings", fixture.Balances, "holder")
	fixture.AddEntity(files, "per_block", `SELECT block_hash, CASE WHEN log_index > 1 THEN true END AS late, count(*) AS n
		FROM token__transfer GROUP BY 1, 2`, "block_hash", "late")
	return files
}

func backfilled(t testing.TB, chain *sim.Chain, files nest.Bundle, to uint64) *snapshot.Source {
	n := Must(nest.Load(files))(t)
	data, _ := fixture.Backfill(t, fixture.Run{Nest: n, Node: sim.Node{Chain: chain}, To: &to})
	return snapshot.New(vfs.Default, data, n)
}

// These tests do not stop the server, so they share one.
func TestAgainstPostgres(t *testing.T) {
	t.Parallel()
	shared := startDatabase(t)
	for name, test := range map[string]func(*testing.T, *database){
		"EveryKindOfTableIsCopiedExactly":           everyKindOfTableIsCopiedExactly,
		"AReorgIsOneTransactionWithOneNotification": aReorgIsOneTransactionWithOneNotification,
		"TwoMirrorsOfOneSchemaDoubleNoRow":          twoMirrorsOfOneSchemaDoubleNoRow,
		"TheMirrorChangesOnlyWhatItMade":            theMirrorChangesOnlyWhatItMade,
		"EntitiesComeChangeAndGoWithTheNest":        entitiesComeChangeAndGoWithTheNest,
		"TheCommandsOnThePageRun":                   theCommandsOnThePageRun,
	} {
		t.Run(name, func(t *testing.T) {
			db := shared.another(t, strings.ToLower(name))
			t.Parallel()
			test(t, db)
		})
	}
}

func everyKindOfTableIsCopiedExactly(t *testing.T, db *database) {
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.Everything, Blocks: 30, Events: 300, Pairs: 5, Strings: true, Quirks: true})
	source := backfilled(t, chain, withEntities(chain.Nest("seal_span = 10")), 30)

	Must(mirror.Run(t.Context(), db.options(source)))(t)
	db.mustEqual(source)
	if again := Must(mirror.Run(t.Context(), db.options(source)))(t); again.Commits != 0 || again.Block != 30 {
		t.Errorf("a second run did %+v", again)
	}

	for statement, want := range map[string]string{
		"SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'mynah.token__transfer'::regclass AND attname = 'value'": "numeric(78,0)",
		"SELECT count(*) > 0 FROM mynah.names__named t WHERE t::text LIKE '%a\uFFFDb%'":                                                      "true",
		"SELECT sum(balance) FROM mynah.holdings":                                                                                            "0",
	} {
		if got := db.value(statement); got != want {
			t.Errorf("%s gives %s", statement, got)
		}
	}

	// The comparison that the other tests rest on must be able to fail.
	for _, fault := range []string{
		"DELETE FROM mynah.token__transfer WHERE block_number = 7",
		"INSERT INTO mynah.token__transfer SELECT * FROM mynah.token__transfer LIMIT 1",
		"UPDATE mynah.holdings SET balance = balance + 1",
	} {
		db.exec("BEGIN; " + fault)
		if db.difference(source) == "" {
			t.Errorf("nothing shows after %s", fault)
		}
		db.exec("ROLLBACK")
	}
}

func aReorgIsOneTransactionWithOneNotification(t *testing.T, db *database) {
	chain := tokenChain()
	follower := fixture.Follow(t, Must(nest.Load(withEntities(chain.Nest("seal_span = 20"))))(t), sim.NewLive(chain, 50, 6))
	Must(mirror.Run(t.Context(), db.options(follower.Source)))(t)

	db.exec("LISTEN mynah")
	follower.Reorg(6, 7)
	result := Must(mirror.Run(t.Context(), db.options(follower.Source)))(t)
	db.mustEqual(follower.Source)

	notification := Must(db.conn.WaitForNotification(t.Context()))(t)
	if result.Commits != 1 || !strings.HasPrefix(notification.Payload, `{"block":51,`) || !strings.HasSuffix(notification.Payload, `"reorg_from":45}`) {
		t.Errorf("%d commits, and the notification %s", result.Commits, notification.Payload)
	}

	// A row's xmin is the transaction that wrote it.
	writers := db.value(`SELECT count(DISTINCT xmin::text) FROM (
		SELECT xmin FROM mynah._mirror UNION ALL
		SELECT xmin FROM mynah.token__transfer WHERE block_number >= 45 UNION ALL
		SELECT xmin FROM mynah.per_block WHERE block_hash IN (SELECT block_hash FROM mynah.token__transfer WHERE block_number >= 45)) t`)
	if writers != "1" {
		t.Errorf("%s transactions wrote the cursor, the rows and the entity", writers)
	}
}

func TestTheMirrorSurvivesKillsReorgsAndRestartsOfTheDatabase(t *testing.T) {
	t.Parallel()
	kills := 6
	if os.Getenv("MYNAH_FULL_SIZE") != "" {
		kills = 50
	}

	db := startDatabase(t)
	chain := tokenChain()
	dir := t.TempDir()
	Check(t, withEntities(chain.Nest("seal_span = 20")).WriteTo(dir))
	follower := fixture.Follow(t, Must(nest.Load(nest.Dir(dir)))(t), sim.NewLive(chain, 60, 6))

	var output bytes.Buffer
	start := func() *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "mynah", "mirror", db.url, "--dir", dir, "--data", follower.Data, "--follow", "--poll", "20ms")
		cmd.Stdout = &output
		cmd.Stderr = &output
		Check(t, cmd.Start())
		return cmd
	}
	awaitMirror := func(condition string) {
		Eventually(t, "a mirror whose "+condition, func() bool {
			return db.value("SELECT count(*) FROM pg_stat_activity WHERE application_name = 'mynah mirror' AND "+condition) != "0"
		})
	}

	// blockMidway makes the next reorg stop the mirror after it has replaced the tables' rows, and before it commits.
	blockMidway := func() (release func()) {
		db.awaitBlock(follower.Node.Node().Tip.Head)
		blocker := db.connect()
		Must(blocker.Exec(t.Context(), "BEGIN; LOCK mynah.per_block"))(t)
		follower.Reorg(3, 6)
		awaitMirror("wait_event_type = 'Lock'")
		return func() { _ = blocker.Close(t.Context()) }
	}

	random := rand.New(rand.NewPCG(1, 1))
	for kill := range kills {
		started := db.value("SELECT now()")
		cmd := start()
		awaitMirror("backend_start > '" + started + "'")

		release := func() {}
		if kill%3 == 2 {
			release = blockMidway()
		} else {
			time.Sleep(time.Duration(random.IntN(80)) * time.Millisecond)
		}
		Check(t, cmd.Process.Kill())
		_ = cmd.Wait()
		if cmd.ProcessState.Exited() {
			t.Fatalf("the mirror ended by itself: %s", &output)
		}
		release()

		dropped := random.Uint64N(5)
		follower.Reorg(dropped, dropped+1+random.Uint64N(3))
	}

	// One process now lives through a crash of the database in the middle of its transaction.
	cmd := start()
	blockMidway()
	db.crash()
	follower.Reorg(2, 4)
	db.awaitBlock(follower.Node.Node().Tip.Head)
	db.mustEqual(follower.Source)

	Check(t, cmd.Process.Signal(syscall.SIGTERM))
	err := cmd.Wait()
	if err != nil || !strings.Contains(output.String(), "will try again") || strings.Contains(output.String(), PostgresPassword) {
		t.Errorf("%v: %s", err, &output)
	}
}

func twoMirrorsOfOneSchemaDoubleNoRow(t *testing.T, db *database) {
	chain := tokenChain()
	follower := fixture.Follow(t, Must(nest.Load(withEntities(chain.Nest("seal_span = 20"))))(t), sim.NewLive(chain, 50, 6))

	ctx, cancel := context.WithCancel(t.Context())
	var mirrors sync.WaitGroup
	defer mirrors.Wait()
	defer cancel()
	for range 2 {
		mirrors.Go(func() {
			options := db.options(follower.Source)
			options.Follow = true
			_, err := mirror.Run(ctx, options)
			Report(t, err)
		})
	}

	for range 5 {
		follower.Reorg(2, 4)
		db.awaitBlock(follower.Node.Node().Tip.Head)
		db.mustEqual(follower.Source)
	}
}

func theMirrorChangesOnlyWhatItMade(t *testing.T, db *database) {
	chain := tokenChain()
	source := backfilled(t, chain, withEntities(chain.Nest("")), 20)

	// This role may write to two schemas, and create nothing else.
	db.exec(`CREATE ROLE writer LOGIN PASSWORD 'open'; CREATE SCHEMA mynah AUTHORIZATION writer; CREATE SCHEMA app AUTHORIZATION writer;
		CREATE TABLE app.holdings AS SELECT 'mine' AS whose`)
	run := func(change func(*mirror.Options)) error {
		options := db.options(source)
		options.URL = strings.Replace(options.URL, "postgres:"+PostgresPassword, "writer:open", 1)
		change(&options)
		_, err := mirror.Run(t.Context(), options)
		return err
	}
	Check(t, run(func(*mirror.Options) {}))
	db.exec("CREATE TABLE mynah.notes AS SELECT 'mine' AS whose; CREATE VIEW app.rich AS SELECT holder FROM mynah.holdings")

	otherNest := backfilled(t, chain, chain.Nest("seal_span = 7"), 20)
	otherChain := backfilled(t, chain.Fork(5, 1), withEntities(chain.Nest("")), 20)
	for i, refusal := range []struct {
		change func(*mirror.Options)
		want   error
	}{
		{change: func(o *mirror.Options) { o.Schema, o.Rebuild = "app", true }, want: mirror.ErrForeignSchema},
		{change: func(o *mirror.Options) { o.Schema = "new" }, want: mirror.ErrConfig},
		{change: func(o *mirror.Options) { o.Schema = `a"; DROP SCHEMA app; --` }, want: mirror.ErrConfig},
		{change: func(o *mirror.Options) { o.Rebuild = true }, want: mirror.ErrConfig}, // The view depends on a table.
		{change: func(o *mirror.Options) { o.Source = otherNest }, want: mirror.ErrOtherData},
		{change: func(o *mirror.Options) { o.Source = otherChain }, want: mirror.ErrOtherData},
		{change: func(o *mirror.Options) { o.Tables = []string{"token__transfer"} }, want: mirror.ErrOtherData},
		{change: func(o *mirror.Options) { o.Tables = []string{"token_transfer"} }, want: indexer.ErrNoTable},
	} {
		if err := run(refusal.change); !errors.Is(err, refusal.want) {
			t.Errorf("refusal %d: %v", i, err)
		}
		db.mustEqual(source)
	}

	db.exec("DROP VIEW app.rich")
	Check(t, run(func(o *mirror.Options) { o.Source, o.Rebuild = otherNest, true }))
	db.mustEqual(otherNest)
	if got := db.value("SELECT concat(a.whose, n.whose, to_regclass('mynah.holdings')) FROM app.holdings a, mynah.notes n"); got != "minemine" {
		t.Error(got)
	}
}

func entitiesComeChangeAndGoWithTheNest(t *testing.T, db *database) {
	chain := tokenChain()
	long := strings.Repeat("n", 70)

	for _, step := range []struct{ statement, columns string }{
		{statement: "SELECT address AS k, count(*) AS n FROM token__transfer GROUP BY 1", columns: "k n _key"},
		{statement: "SELECT address AS k, count(*) + 1 AS n FROM token__transfer GROUP BY 1", columns: "k n _key"},
		{
			statement: "SELECT to_timestamp(block_timestamp) AS k, min(block_timestamp::DATE) AS day, max(value) AS most FROM token__transfer GROUP BY 1",
			columns:   "k day most _key",
		},
		{columns: "NULL"},
		{
			statement: fmt.Sprintf("SELECT address AS k, count(*) > 0 AS %s, 'a\tb\\c\n' AS xmin FROM token__transfer GROUP BY 1", long),
			columns:   "k " + long[:54] + "_85069ddf xmin_eafb2f50 _key",
		},
	} {
		files := chain.Nest("")
		if step.statement != "" {
			fixture.AddEntity(files, "stats", step.statement, "k")
		}
		source := backfilled(t, chain, files, 10)
		Must(mirror.Run(t.Context(), db.options(source)))(t)
		db.mustEqual(source)

		columns := db.value("SELECT string_agg(column_name, ' ' ORDER BY ordinal_position) FROM information_schema.columns WHERE table_name = 'stats'")
		if columns != step.columns {
			t.Errorf("the columns are %s", columns)
		}
	}
}

func TestFailuresHaveExitCodesAndShowNoPassword(t *testing.T) {
	t.Parallel()
	db := startDatabase(t)
	chain := tokenChain()
	data := backfilled(t, chain, chain.Nest(""), 5).Dir()
	expect := func(code int, message string, args ...string) {
		t.Helper()
		var output bytes.Buffer
		got := cli.Run(t.Context(), append([]string{"mirror", "--dir", data, "--data", data}, args...), &output, &output)
		if got != code || !strings.Contains(output.String(), message) || strings.Contains(output.String(), "SECRET") {
			t.Errorf("%v: exit %d: %s", args, got, &output)
		}
	}

	url := db.url
	expect(0, "as of block 5", url)
	expect(0, `"block": 5`, url, "--json")
	expect(2, "--rebuild", url, "--table", "token__transfer")
	expect(2, "authentication failed", strings.Replace(url, "SECRET", "SECRETx", 1), "--follow", "--json")
	expect(2, "does not exist", strings.Replace(url, "/postgres?", "/nothing?", 1))
	expect(2, "write @ as %40", strings.Replace(url, "SECRET", "a@SECRET", 1))
	expect(2, "schema's name", url, "--schema", url)
	db.server.Stop()
	expect(3, "connection refused", url, "--follow")
}

func theCommandsOnThePageRun(t *testing.T, db *database) {
	Program(t, "psql")
	chain := tokenChain()
	files := chain.Nest("")
	files["nest.toml"] = strings.Replace(files["nest.toml"], `alias = "token"`, `alias = "usdc"`, 1)

	dir := t.TempDir()
	Check(t, files.WriteTo(dir))
	Check(t, os.Symlink(backfilled(t, chain, files, 20).Dir(), filepath.Join(dir, "data")))

	output := RunScript(t, dir, []string{"DATABASE_URL=" + db.url}, ShellBlocks(t, "../../../docs/mirror.md"))
	if !strings.Contains(output, "(3 rows)") {
		t.Error(output)
	}
}
