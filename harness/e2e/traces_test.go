package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

var (
	onlyNested = faulty.Limits{NoTraceBlock: true}
	onlyFlat   = faulty.Limits{NoDebug: true, NoReceipts: true}
)

func tracedChain(workload sim.Workload, blocks uint64) *sim.Chain {
	chain := sim.New(sim.Config{Seed: 4, Workload: workload, Blocks: blocks, Events: 4 * blocks, Pairs: 3, Traced: true, Receipts: sim.AllReceipts})
	chain.Remember = true
	return chain
}

func limited(next http.RoundTripper, limits faulty.Limits) http.RoundTripper {
	return &faulty.Provider{Next: next, Limits: limits}
}

func TestTracesAndReceiptsAreTheSameFromAnyEndpoint(t *testing.T) {
	t.Parallel()
	chain := tracedChain(sim.Everything, 26)
	chain.NullRounds = true
	chain.RepeatedTransactions = true
	n := simNest(t, chain, "seal_span = 8")
	want := cleanRun(t, chain, n, nil, nil)

	// With two endpoints, the tape has some blocks in one dialect and some in the other.
	for _, pool := range [][]faulty.Limits{{onlyNested}, {onlyFlat}, {onlyNested, onlyFlat}} {
		o := liveRun(n, Transport(func(r *http.Request) (*http.Response, error) {
			return limited(sim.Node{Chain: chain}, pool[r.URL.Host[0]-'a']).RoundTrip(r)
		}))
		o.Settings.Endpoints = []string{"http://a", "http://b"}[:len(pool)]

		tape := newTape(t, t.TempDir())
		Must(record(t, background, o, tape))(t)
		sameBytes(t, fmt.Sprint(pool), want, o.FS)
		pathsAgree(t, tape, want)
	}
}

func TestTracesComeFromTheirOwnEndpointAndAreOnlyRecorded(t *testing.T) {
	t.Parallel()
	chain := tracedChain(sim.ERC20, 10)
	o := liveRun(simNest(t, chain, ""), Transport(func(r *http.Request) (*http.Response, error) {
		asked := RequestBody(r)
		if !strings.Contains(asked, "eth_chainId") && strings.Contains(asked, "trace") != (r.URL.Host == "tracer") {
			t.Errorf("%s was asked for %.100s", r.URL.Host, asked)
		}
		return sim.Node{Chain: chain}.RoundTrip(r)
	}))
	o.Settings.TraceEndpoints = []string{"http://tracer"}
	o.Settings.Prove = true

	tape := newTape(t, t.TempDir())
	Must(record(t, background, o, tape))(t)

	report := mynah(t, 3, "audit", tape, "--trust", chain.Hash(chain.Blocks).Hex())
	expect(t, report, "traces +recorded: no hash covers[^\n]* all\n")
	expect(t, report, "calls_raw +recorded: no hash covers[^\n]* all\n")
	expect(t, report, "receipts +proven +all")
}

func TestANarrowedNestKeepsOnlyItsFramesAndTransactions(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 4, Workload: sim.Mixed, Blocks: 40, Events: 30, Pairs: 2, Bystanders: true})
	extract := func(keys string) (*segment.Dataset, string) {
		files := chain.Nest("")
		files["nest.toml"] += "[extract]\ntransactions = true\nreceipts = true\n" + keys
		o := liveRun(Must(nest.Load(files))(t), sim.Node{Chain: chain})
		tape := newTape(t, t.TempDir())
		Must(record(t, background, o, tape))(t)
		pathsAgree(t, tape, hashes(t, o.FS, data))
		return Must(segment.Open(o.FS, data))(t), tape
	}
	keeps := func(narrow, whole *segment.Dataset, table string, wanted func(row map[string]string) bool) {
		all := storedRows(t, whole, table)
		want := slices.DeleteFunc(slices.Clone(all), func(row map[string]string) bool { return !wanted(row) })
		if got := storedRows(t, narrow, table); fmt.Sprint(got) != fmt.Sprint(want) || len(want) == 0 || len(want) == len(all) {
			t.Errorf("%s has %d rows, and should have %d of %d", table, len(got), len(want), len(all))
		}
	}

	whole, _ := extract("traces = true\n")
	token := strings.ToLower(chain.Token().Hex())
	transfers, _ := extract(fmt.Sprintf("traces = true\nonly_ether_transfers = true\ntrace_addresses = [%q]\n", token))
	keeps(transfers, whole, "traces", func(row map[string]string) bool {
		return row["value"] != "0" && row["type"] != "callcode" && (row["from"] == token || row["to"] == token)
	})

	logged := map[string]bool{}
	loggingBlocks := map[string]bool{}
	for number := range chain.Blocks + 1 {
		for _, rows := range chain.Expected(number) {
			for _, row := range rows {
				logged[row["tx_hash"]] = true
				loggingBlocks[row["block_number"]] = true
			}
		}
	}
	forEvents, tape := extract("only_for_events = true\n")
	for _, table := range []string{"transactions", "receipts"} {
		keeps(forEvents, whole, table, func(row map[string]string) bool { return logged[row["tx_hash"]] })
	}

	bodies := 0
	for e, err := range replayRun(t, tape).Tape.Entries() {
		Check(t, err)
		bodies += strings.Count(string(e.Request), ",true]")
	}
	if bodies != len(loggingBlocks) || bodies >= int(chain.Blocks) {
		t.Errorf("%d blocks were read, and %d have events", bodies, len(loggingBlocks))
	}
}

func TestTheTransactionsBehindEventsAreProven(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 4, Workload: sim.ERC20, Blocks: 20, Events: 10, Bystanders: true, Receipts: sim.EventReceipts})
	files := chain.Nest("")
	files["nest.toml"] += "transactions = true\n"
	n := Must(nest.Load(files))(t)

	_, tape := fixture.Backfill(t, fixture.Run{Nest: n, Node: sim.Node{Chain: chain}, Prove: true})
	pathsAgree(t, tape, cleanRun(t, chain, n, nil, nil))
	expect(t, mynah(t, 0, "audit", tape, "--trust", chain.Hash(chain.Blocks).Hex(), "--allow-recorded"), "transactions +proven +all")

	o := liveRun(n, EditAnswers(sim.Node{Chain: chain}, func(_, answer string) string {
		return regexp.MustCompile(`"from":"0x....`).ReplaceAllString(answer, `"from":"0x0000`)
	}))
	o.Settings.Prove = true
	_, err := live.Backfill(background, o)
	WantError(t, err, "sender")
}

func TestTracesThatDoNotFitTheirBlockGiveNoRow(t *testing.T) {
	t.Parallel()
	chain := tracedChain(sim.ERC20, 4)
	n := simNest(t, chain, "")
	want := cleanRun(t, chain, n, nil, nil)

	type list = []map[string]any
	root := func(traces list) map[string]any { return traces[0]["result"].(map[string]any) }
	isInner := func(frame map[string]any) bool { return len(frame["traceAddress"].([]any)) > 0 }

	for message, c := range map[string]struct {
		limits faulty.Limits
		spoil  func(list) list
	}{
		"has no trace in its place":      {onlyNested, func(l list) list { return l[:len(l)-1] }},
		"more traces than transactions":  {onlyNested, func(l list) list { return append(l, l[0]) }},
		"another value":                  {onlyNested, func(l list) list { root(l)["value"] = "0x1"; return l }},
		"another input":                  {onlyNested, func(l list) list { root(l)["input"] = "0xff"; return l }},
		"was not traced: .execution":     {onlyNested, func(l list) list { l[0] = map[string]any{"error": "execution timeout"}; return l }},
		"lacks a known type":             {onlyNested, func(l list) list { root(l)["type"] = "AUTHCALL"; return l }},
		"missing":                        {onlyFlat, func(l list) list { return slices.DeleteFunc(l, isInner) }},
		"they are of block 0x0{63}1":     {onlyFlat, func(l list) list { l[0]["blockHash"] = fmt.Sprintf("0x%064x", 1); return l }},
		"transaction .* has no trace in": {onlyFlat, func(list) list { return list{} }},
	} {
		spoilt := EditAnswers(limited(sim.Node{Chain: chain}, c.limits), func(request, answer string) string {
			var reply struct {
				ID     int  `json:"id"`
				Result list `json:"result"`
			}
			if !strings.Contains(request, "trace") || json.Unmarshal([]byte(answer), &reply) != nil || reply.Result == nil {
				return answer
			}
			reply.Result = c.spoil(reply.Result)
			return string(Must(json.Marshal(reply))(t))
		})
		o := liveRun(n, Transport(func(r *http.Request) (*http.Response, error) {
			if r.URL.Host == "a" {
				return spoilt.RoundTrip(r)
			}
			return sim.Node{Chain: chain}.RoundTrip(r)
		}))

		tape := newTape(t, t.TempDir())
		_, err := record(t, background, o, tape)
		expect(t, fmt.Sprint(err), message)

		o.Settings.Endpoints = []string{"http://a", "http://b"}
		Must(record(t, background, o, tape))(t)
		sameBytes(t, message, want, o.FS)
		if c.limits.NoDebug {
			pathsAgree(t, tape, want)
		}
	}
}

func TestAnEndpointWithoutTracesIsNamed(t *testing.T) {
	t.Parallel()
	chain := tracedChain(sim.ERC20, 4)
	o := liveRun(simNest(t, chain, ""), limited(sim.Node{Chain: chain}, faulty.Limits{NoDebug: true, NoTraceBlock: true}))

	_, err := live.Backfill(background, o)
	WantError(t, err, "debug_traceBlockByNumber or trace_block", "http://a", "does not exist")
}

func TestTracesAndReceiptsFollowTheHeadThroughReorgs(t *testing.T) {
	t.Parallel()
	for receipts, limits := range map[sim.ReceiptRows]faulty.Limits{sim.AllReceipts: onlyNested, sim.EventReceipts: onlyFlat} {
		chain := tracedChain(sim.Mixed, 40)
		chain.Receipts = receipts
		node := sim.NewLive(chain, 12, 5)
		f := follower(simNest(t, chain, "seal_span = 5"), limited(node, limits))

		changes := [][2]uint64{{0, 1}, {1, 1}, {4, 5}, {2, 1}, {0, 9}}
		reorged := Must(follow(f, func(n int) bool {
			if n < len(changes) {
				node.Reorg(changes[n][0], changes[n][1])
			}
			return n < len(changes)
		}))(t)
		if reorged < 5 {
			t.Errorf("%d blocks were taken back", reorged)
		}

		Check(t, node.Node().CheckBatch(allRows(t, f.FS, data, f.Nest)))
		equalsBackfill(t, f, finalNode(node), node.Node().Tip.Head)
		replaysAlike(t, f)
	}
}

func TestExtendAddsTracesOnlyWhereATapeLacksThem(t *testing.T) {
	t.Parallel()
	chain := tracedChain(sim.ERC20, 12)
	n := simNest(t, chain, "")
	tape := newTape(t, t.TempDir())

	o := liveRun(n, limited(sim.Node{Chain: chain}, onlyFlat))
	o.Settings.To = new(uint64(8))
	Must(record(t, background, o, tape))(t)

	var traced atomic.Int64
	o = liveRun(n, EditAnswers(sim.Node{Chain: chain}, func(request, answer string) string {
		traced.Add(int64(strings.Count(request, `"debug_trace`) + strings.Count(request, `"trace_block`)))
		return answer
	}))
	o.Settings.To = &chain.Blocks
	o.Recorder = Must(tapes.Append(tape))(t)
	Must(live.Extend(background, o))(t)
	Check(t, o.Recorder.Close())

	pathsAgree(t, tape, cleanRun(t, chain, n, nil, nil))
	added := int64(0)
	for number := uint64(9); number <= chain.Blocks; number++ {
		added += int64(min(1, len(chain.Expected(number)["traces"])))
	}
	if traced.Load() != added {
		t.Errorf("%d blocks were traced, and %d new ones have transactions", traced.Load(), added)
	}
}

func TestSentiosCasesOfGasAndTracesRunOnTheSyntheticChain(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"sentio-gas", "sentio-swap-traces"} {
		mainnet, _, _ := strings.Cut(ShellBlocks(t, filepath.Join("../../examples", name, "README.md")), "mkdir synthetic")
		_, out := runExample(t, name, strings.NewReplacer(mainnet, ""))
		expect(t, out, "5 rows, as of block")
		expect(t, out, "PASS")
	}
}
