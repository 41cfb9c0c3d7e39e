package indexer_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// replica is a consumer's copy, kept from changes alone.
type replica struct {
	cursor indexer.Cursor
	// rows has each table's rows, and entities each entity's by their keys.
	rows     map[string][]indexer.Row
	entities map[string]map[string]indexer.Row
	seen     map[indexer.ChangeKind]int
}

func newReplica() *replica {
	return &replica{
		rows:     map[string][]indexer.Row{},
		entities: map[string]map[string]indexer.Row{},
		seen:     map[indexer.ChangeKind]int{},
	}
}

func (r *replica) apply(change indexer.Change) {
	r.cursor = change.Cursor
	r.seen[change.Kind]++

	switch change.Kind {
	case indexer.ChangeRows:
		for _, row := range change.Rows {
			r.rows[row.Table().Name] = append(r.rows[row.Table().Name], row)
		}
	case indexer.ChangeReorg:
		for name, rows := range r.rows {
			r.rows[name] = slices.DeleteFunc(rows, func(row indexer.Row) bool { return row.At(0).Uint64() >= change.Block })
		}
	case indexer.ChangeReset:
		r.entities[change.Entity.Name] = map[string]indexer.Row{}
	case indexer.ChangeUpdate:
		for _, row := range change.Rows {
			r.entities[change.Entity.Name][row.At(change.Entity.Key[0]).String()] = row
		}
		for _, row := range change.Removed {
			delete(r.entities[change.Entity.Name], row.At(change.Entity.Key[0]).String())
		}
	}
}

// catchUp reads to the end of the dataset, and starts a new feed after every few changes.
func (r *replica) catchUp(t *testing.T, reader *indexer.Reader, options indexer.ChangeOptions, changesAtOnce int) {
	t.Helper()
	for done := false; !done; {
		count := 0
		for change, err := range reader.Changes(t.Context(), r.cursor, options) {
			Check(t, err)
			r.apply(change)

			count++
			done = change.Kind == indexer.ChangeProgress && !change.Progress.More
			if count == changesAtOnce {
				break
			}
		}
	}
}

// spelled returns the tables as the synthetic chain spells what it expects.
func (r *replica) spelled() map[string][]sim.Row {
	tables := map[string][]sim.Row{}
	for name, rows := range r.rows {
		for _, row := range rows {
			values := sim.Row{}
			for i, column := range row.Table().Columns {
				values[column.Name] = row.At(i).String()
			}
			tables[name] = append(tables[name], values)
		}
	}
	return tables
}

func expectedRows(chain *sim.Chain, from, to uint64) map[string][]sim.Row {
	tables := map[string][]sim.Row{}
	for block := from; block <= to; block++ {
		for name, rows := range chain.Expected(block) {
			tables[name] = append(tables[name], rows...)
		}
	}
	return tables
}

// mustMatch holds the copy against what the chain's generator meant, and the entities against sums of that.
func (r *replica) mustMatch(t *testing.T, node sim.Node) {
	t.Helper()
	want := expectedRows(node.Chain, 1, node.Tip.Head)
	if got := r.spelled(); !maps.EqualFunc(want, got, func(a, b []sim.Row) bool { return slices.EqualFunc(a, b, maps.Equal) }) {
		t.Fatalf("at block %d: %s", node.Tip.Head, cmp.Diff(want, got))
	}

	balances := map[string]*big.Int{}
	hashes := map[string]bool{}
	for _, transfer := range want["token__transfer"] {
		value, _ := new(big.Int).SetString(transfer["value"], 10)
		for _, holder := range []string{transfer["from"], transfer["to"]} {
			if balances[holder] == nil {
				balances[holder] = new(big.Int)
			}
		}
		balances[transfer["to"]].Add(balances[transfer["to"]], value)
		balances[transfer["from"]].Sub(balances[transfer["from"]], value)
		hashes[transfer["block_hash"]] = true
	}

	sameBalance := func(row indexer.Row, balance *big.Int) bool { return row.Get("balance").BigInt().Cmp(balance) == 0 }
	if !maps.EqualFunc(r.entities["balances"], balances, sameBalance) {
		t.Fatalf("at block %d, the balances differ", node.Tip.Head)
	}
	if !maps.EqualFunc(r.entities["per_block"], hashes, func(indexer.Row, bool) bool { return true }) {
		t.Fatalf("at block %d, per_block has other keys than the chain has blocks", node.Tip.Head)
	}
}

func tokenChain(seed uint64) *sim.Chain {
	return sim.New(sim.Config{Seed: seed, Workload: sim.ERC20, Blocks: 200, Events: 1000})
}

func backfilled(t *testing.T, chain *sim.Chain, files nest.Bundle, to uint64) (*indexer.Reader, string) {
	n := Must(nest.Load(files))(t)
	data, _ := fixture.Backfill(t, fixture.Run{Nest: n, Node: sim.Node{Chain: chain}, To: &to})
	reader := Must(indexer.OpenReader(data, n))(t)
	t.Cleanup(func() { Check(t, reader.Close()) })
	return reader, data
}

// feedError returns the error with which a feed ends.
func feedError(changes iter.Seq2[indexer.Change, error]) error {
	for _, err := range changes {
		if err != nil {
			return err
		}
	}
	return nil
}

func TestCopiesStayExactThroughReorgsAndResumptions(t *testing.T) {
	t.Parallel()
	chain := tokenChain(1)
	files := chain.Nest("seal_span = 15")
	fixture.AddEntity(files, "balances", fixture.Balances, "holder")
	fixture.AddEntity(files, "per_block", "SELECT block_hash, count(*) AS n FROM token__transfer GROUP BY 1", "block_hash")
	follower := fixture.Follow(t, Must(nest.Load(files))(t), sim.NewLive(chain, 40, 6))
	reader := indexer.NewReader(follower.Source)

	// One consumer keeps resuming from its cursor, and the other never stops.
	options := indexer.ChangeOptions{Tables: []string{"token__transfer", "token__approval", "balances", "per_block"}, ReadAhead: 20}
	following := options
	following.Follow = true
	following.Poll = time.Millisecond
	next, stop := iter.Pull2(reader.Changes(t.Context(), "", following))
	defer stop()
	resuming, connected := newReplica(), newReplica()

	random := rand.New(rand.NewPCG(1, 1))
	for range 20 {
		resuming.catchUp(t, reader, options, 2+random.IntN(5))
		resuming.mustMatch(t, follower.Node.Node())

		for caughtUp := false; !caughtUp; {
			change, err, _ := next()
			Check(t, err)
			connected.apply(change)
			caughtUp = change.Kind == indexer.ChangeProgress && !change.Progress.More
		}
		connected.mustMatch(t, follower.Node.Node())

		dropped := random.Uint64N(4)
		follower.Reorg(dropped, dropped+1+random.Uint64N(3))
	}

	for _, r := range []*replica{resuming, connected} {
		if r.seen[indexer.ChangeReorg] == 0 || r.seen[indexer.ChangeReset] != 2 {
			t.Errorf("there should be reorgs, and only one whole copy of each entity: %v", r.seen)
		}
	}
}

func TestALargeEntityIsCopiedInPagesWhileItChanges(t *testing.T) {
	t.Parallel()
	chain := tokenChain(2)
	files := chain.Nest("")
	padding := strings.Repeat("x", 20_000)
	fixture.AddEntity(files, "wide", "SELECT block_hash, count(*) AS n, '"+padding+"' AS padding FROM token__transfer GROUP BY 1", "block_hash")
	follower := fixture.Follow(t, Must(nest.Load(files))(t), sim.NewLive(chain, 180, 20))
	reader := indexer.NewReader(follower.Source)

	copied := newReplica()
	pages := 0
	for more := true; more; pages++ {
		follower.Reorg(10, 11)
		for change, err := range reader.Changes(t.Context(), copied.cursor, indexer.ChangeOptions{Tables: []string{"wide"}, ReadAhead: 1}) {
			Check(t, err)
			copied.apply(change)
			if change.Kind == indexer.ChangeProgress {
				more = change.Progress.More
				break
			}
		}
	}

	want := map[string]int64{}
	node := follower.Node.Node()
	for _, transfer := range expectedRows(node.Chain, 1, node.Tip.Head)["token__transfer"] {
		want[transfer["block_hash"]]++
	}
	if !maps.EqualFunc(copied.entities["wide"], want, func(row indexer.Row, n int64) bool { return row.Get("n").Int64() == n }) {
		t.Errorf("the copy's %d rows are not the %d expected", len(copied.entities["wide"]), len(want))
	}
	if pages < 3 || copied.seen[indexer.ChangeReset] != 1 {
		t.Errorf("%d pages, with %v", pages, copied.seen)
	}
}

func TestAnEntityWhoseVersionIsUnknownIsSentWhole(t *testing.T) {
	t.Parallel()
	chain := tokenChain(3)
	files := chain.Nest("")
	fixture.AddEntity(files, "balances", fixture.Balances, "holder")
	options := indexer.ChangeOptions{Tables: []string{"balances"}}
	before, _ := backfilled(t, chain, files, 10)
	rebuilt, _ := backfilled(t, chain, files, 20)

	copied := newReplica()
	copied.catchUp(t, before, options, 0)
	copied.catchUp(t, rebuilt, options, 0)

	count := Must(rebuilt.Query(t.Context(), "SELECT count(*) FROM balances"))(t).Rows[0][0].Text
	if copied.seen[indexer.ChangeReset] != 2 || fmt.Sprint(len(copied.entities["balances"])) != count {
		t.Errorf("%d rows, not %s, after %v", len(copied.entities["balances"]), count, copied.seen)
	}
}

func TestAFaultedEntityEndsTheFeedAfterTheTables(t *testing.T) {
	t.Parallel()
	chain := tokenChain(4)
	files := chain.Nest("")
	fixture.AddEntity(files, "clash", "SELECT address, log_index FROM token__transfer", "address")
	reader, _ := backfilled(t, chain, files, 10)

	copied := newReplica()
	var last error
	for change, err := range reader.Changes(t.Context(), "", indexer.ChangeOptions{Tables: []string{"clash", "token__transfer"}, Follow: true}) {
		copied.apply(change)
		last = err
	}
	if !errors.Is(last, indexer.ErrEntityFaulted) || len(copied.rows["token__transfer"]) != len(expectedRows(chain, 1, 10)["token__transfer"]) {
		t.Errorf("%v, after %v", last, copied.seen)
	}
}

func TestARevisionTakesBackFinalRows(t *testing.T) {
	t.Parallel()
	chain := tokenChain(5)
	reader, data := backfilled(t, chain, chain.Nest("seal_span = 10"), 30)
	copied := newReplica()
	copied.catchUp(t, reader, indexer.ChangeOptions{}, 0)

	Check(t, snapshot.New(vfs.Default, data, nil).Revise(17, func() error { return nil }))
	for change, err := range reader.Changes(t.Context(), copied.cursor, indexer.ChangeOptions{}) {
		Check(t, err)
		if change.Kind != indexer.ChangeReorg || change.Block != 17 {
			t.Errorf("the first change is a %s of block %d", change.Kind, change.Block)
		}
		copied.apply(change)
		break
	}

	copied.catchUp(t, reader, indexer.ChangeOptions{}, 0)
	if diff := cmp.Diff(expectedRows(chain, 1, 30), copied.spelled()); diff != "" {
		t.Error(diff)
	}
}

func TestAChangedNestHasAllRowsSentAgain(t *testing.T) {
	t.Parallel()
	chain := tokenChain(11)
	narrow := chain.Nest("")
	narrow["nest.toml"] = strings.Replace(narrow["nest.toml"], "start_block = 1", "start_block = 8", 1)
	before, _ := backfilled(t, chain, narrow, 15)
	grown, _ := backfilled(t, chain, chain.Nest(""), 20)

	copied := newReplica()
	copied.catchUp(t, before, indexer.ChangeOptions{}, 0)
	copied.catchUp(t, grown, indexer.ChangeOptions{}, 2)
	if diff := cmp.Diff(expectedRows(chain, 1, 20), copied.spelled()); diff != "" || copied.seen[indexer.ChangeReorg] != 1 {
		t.Errorf("after %v: %s", copied.seen, diff)
	}
}

func TestCursorsThatDoNotFitAreRefused(t *testing.T) {
	t.Parallel()
	chain := tokenChain(6)
	reader, _ := backfilled(t, chain, chain.Nest(""), 20)
	cursorOf := func(chain *sim.Chain, to uint64) indexer.Cursor {
		other, _ := backfilled(t, chain, chain.Nest(""), to)
		copied := newReplica()
		copied.catchUp(t, other, indexer.ChangeOptions{}, 0)
		return copied.cursor
	}

	for cursor, want := range map[indexer.Cursor]error{
		cursorOf(chain, 15):            nil,
		cursorOf(chain.Fork(5, 1), 15): indexer.ErrCursor,
		cursorOf(chain, 30):            indexer.ErrNotHeld,
		indexer.CursorAt(0):            indexer.ErrNotHeld,
		indexer.CursorAt(21):           nil,
		indexer.CursorAt(22):           indexer.ErrNotHeld,
		"1-9-9-0-0":                    nil, // The first release made cursors of five numbers.
		"1-9-9-0-1":                    indexer.ErrCursor,
		"1-8-9-0-0":                    indexer.ErrCursor,
		"1-9999999-9-0-0":              indexer.ErrCursor,
		"1-9-9-0-0-0-0-0.e-1-f":        indexer.ErrCursor,
		"nonsense":                     indexer.ErrCursor,
	} {
		if err := feedError(reader.Changes(t.Context(), cursor, indexer.ChangeOptions{})); !errors.Is(err, want) {
			t.Errorf("%s: %v, not %v", cursor, err, want)
		}
	}

	err := feedError(reader.Changes(t.Context(), "", indexer.ChangeOptions{Tables: []string{"nothing"}}))
	if !errors.Is(err, indexer.ErrNoTable) {
		t.Error(err)
	}
}

func TestAFollowingFeedEndsWithItsContext(t *testing.T) {
	t.Parallel()
	chain := tokenChain(7)
	reader, _ := backfilled(t, chain, chain.Nest(""), 5)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	var last error
	for change, err := range reader.Changes(ctx, "", indexer.ChangeOptions{Follow: true}) {
		last = err
		if change.Kind == indexer.ChangeProgress {
			cancel()
		}
	}
	if !errors.Is(last, context.Canceled) {
		t.Error(last)
	}
}

func TestRowsOfSeveralTablesComeInChainOrder(t *testing.T) {
	t.Parallel()
	// With quirks, log indexes start again in each transaction.
	chain := sim.New(sim.Config{Seed: 8, Workload: sim.Mixed, Blocks: 20, Events: 300, Pairs: 5, Quirks: true})
	reader, _ := backfilled(t, chain, chain.Nest(""), 20)

	switches := 0
	for change, err := range reader.Changes(t.Context(), "", indexer.ChangeOptions{}) {
		Check(t, err)
		for i := 1; i < len(change.Rows); i++ {
			a, b := change.Rows[i-1], change.Rows[i]
			place := func(row indexer.Row) []uint64 {
				return []uint64{row.Get("tx_index").Uint64(), row.Get("log_index").Uint64()}
			}
			if slices.Compare(place(a), place(b)) > 0 {
				t.Fatalf("block %d has %v before %v", change.Block, place(a), place(b))
			}
			if a.Table().Name > b.Table().Name {
				switches++
			}
		}
	}
	if switches == 0 {
		t.Error("no block had its tables interleaved")
	}
}

func TestValuesHaveTypesAndMistakesShow(t *testing.T) {
	t.Parallel()
	chain := tokenChain(9)
	reader, _ := backfilled(t, chain, chain.Nest(""), 10)
	copied := newReplica()
	copied.catchUp(t, reader, indexer.ChangeOptions{}, 0)
	row := copied.rows["token__transfer"][0]
	want := expectedRows(chain, 1, 10)["token__transfer"][0]

	got := fmt.Sprintf("%d 0x%x 0x%x", row.Get("value").BigInt(), row.Get("to").Address(), row.Get("tx_hash").Bytes())
	if got != want["value"]+" "+want["to"]+" "+want["tx_hash"] {
		t.Errorf("%s is not of %v", got, want)
	}
	if text := string(Must(row.MarshalJSON())(t)); !strings.HasSuffix(text, `"value":"`+want["value"]+`"}`) {
		t.Error(text)
	}

	for message, mistake := range map[string]func(){
		`has no column "amount"`:                 func() { row.Get("amount") },
		`Uint64 does not suit the column "value`: func() { row.Get("value").Uint64() },
		`Address does not suit the column "tx_h`: func() { row.Get("tx_hash").Address() },
	} {
		if got := panicOf(mistake); !strings.Contains(got, message) {
			t.Errorf("%q lacks %q", got, message)
		}
	}
}

func panicOf(work func()) (message string) {
	defer func() { message = fmt.Sprint(recover()) }()
	work()
	return ""
}

func TestStatementsThatRunAtOnceAllSeeAnAttachedDataset(t *testing.T) {
	t.Parallel()
	chain := tokenChain(10)
	short, _ := backfilled(t, chain, chain.Nest(""), 5)
	long, _ := backfilled(t, chain, chain.Nest(""), 10)
	WantError(t, short.Attach("no name", long), "only letters")
	Check(t, short.Attach("other", long))

	want := fmt.Sprint(len(expectedRows(chain, 6, 10)["token__transfer"]))
	var statements sync.WaitGroup
	for range 2 {
		statements.Go(func() {
			result, err := short.Query(t.Context(), "SELECT count(*) - (SELECT count(*) FROM token__transfer) FROM other.token__transfer")
			if err != nil || result.Rows[0][0].Text != want {
				t.Errorf("%v, %v; expected %s", result, err, want)
			}
		})
	}
	statements.Wait()
}
