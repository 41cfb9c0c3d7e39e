package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

func TestVerifyPathsNamesAPlantedDifference(t *testing.T) {
	t.Parallel()
	tape := newTape(t, t.TempDir())
	Must(record(t, background, liveRun(simNest(t, small, ""), sim.Node{Chain: small}), tape))(t)
	row := small.Expected(30)["token__transfer"][1]
	log := regexp.MustCompile(`("data":"0x)0(\w+","blockNumber":"0x1e","transactionHash":"` + row["tx_hash"] + `[^}]*"logIndex":"0x1","removed":)false`)
	for want, replacement := range map[string]string{
		"table token__transfer, block 30, row 1, column value: direct has": "${1}1${2}false",
		"table token__transfer, block 30, row 1":                           "${1}0${2}true",
	} {
		r := Must(verify.Paths(background, verify.PathsOptions{Options: replayRun(t, tape), WrapPath: func(path indexer.Path, next http.RoundTripper) http.RoundTripper {
			if path != indexer.Direct {
				return next
			}
			return EditAnswers(next, func(_, answer string) string { return log.ReplaceAllString(answer, replacement) })
		}}))(t)
		if r.Status != reports.Fail || !strings.Contains(text(t, r), want) || !strings.Contains(text(t, r), "PASS    hot = pipelined") {
			t.Errorf("expected %q in\n%s", want, text(t, r))
		}
	}
}

func TestAFactoryWithVeryManyChildren(t *testing.T) {
	t.Parallel()
	blocks := QuickOrFull[uint64](50, 1000)
	chain := sim.New(sim.Config{Seed: 9, Workload: sim.Uniswap, Blocks: blocks, Events: 5 * blocks, Pairs: 100 * blocks})
	o, tape := liveRun(simNest(t, chain, ""), sim.Node{Chain: chain}), newTape(t, t.TempDir())
	if result := Must(record(t, background, o, tape))(t); result.Tables["factory__pair_created"] != chain.Pairs || result.Tables["pair__sync"] != chain.Pairs+chain.Events {
		t.Fatal(result.Tables)
	}
	Check(t, chain.CheckDataset(Must(segment.Open(o.FS, data))(t)))
	// The first blocks hold the change from asking by address to asking by topic.
	for _, window := range []uint64{1, 9, 1000} {
		part := replayRun(t, tape)
		part.From, part.Settings.To, part.Settings.Window = new(uint64(3)), new(uint64(40)), window
		Must(replay.Backfill(background, part))(t)
		sameBytes(t, "a part", cleanRun(t, chain, o.Nest, part.From, part.Settings.To), part.FS)
	}
}

func TestAFactoryThatCreatesItsOwnKind(t *testing.T) {
	t.Parallel()
	address := func(n int) string { return fmt.Sprintf("0x%040x", n) }
	node := &Node{ChainID: 1}
	topic := Must(abi.ParseSignature("Made(address)"))(t).ID
	for block := 1; block <= 6; block++ {
		b := &Block{Number: uint64(block), Hash: fmt.Sprintf("0x%064x", block), Block: fmt.Appendf(nil, `{"number":"%#x","hash":"0x%064x","timestamp":"0x1"}`, block, block)}
		// Each block's new contract has made the next before it is itself announced; 99 is a stranger.
		for i, pair := range [][2]int{{2 * block, 2*block + 1}, {2*block - 1, 2 * block}, {99, 98}} {
			b.Logs = append(b.Logs, fmt.Appendf(nil, `{"address":%q,"topics":[%q],"data":"0x%064x","blockNumber":"%#x","blockHash":"0x%064x","logIndex":"%#x"}`,
				address(pair[0]), topic, pair[1], block, block, i))
		}
		node.Blocks = append(node.Blocks, b)
	}
	server := httptest.NewServer(node)
	defer server.Close()
	o, tape := liveRun(Must(nest.Load(nest.Bundle{
		"a.json": `[{"type":"event","name":"Made","inputs":[{"name":"child","type":"address"}]}]`,
		"nest.toml": `nest = {name = "n", chain = "mainnet", chain_id = 1}
contracts = [{alias = "root", address = "` + address(1) + `", abi = "a.json"}]
templates = [{name = "kid", abi = "a.json"}]
factories = [{watch = "root", event = "Made", child_param = "child", template = "kid"}, {watch = "kid", event = "Made", child_param = "child", template = "kid"}]`,
	}))(t), nil), newTape(t, t.TempDir())
	o.Settings.Endpoints = []string{server.URL}
	if result := Must(record(t, background, o, tape))(t); result.Tables["kid__made"] != 11 {
		t.Fatal(result.Tables)
	}
	pathsAgree(t, tape, hashes(t, o.FS, data))
}

func TestARangeOutsideTheTapeIsNamed(t *testing.T) {
	t.Parallel()
	o, tape := liveRun(simNest(t, small, ""), sim.Node{Chain: small}), newTape(t, t.TempDir())
	o.From, o.Settings.To = new(uint64(10)), new(uint64(40))
	Must(record(t, background, o, tape))(t)
	for want, blocks := range map[string][2]uint64{"for blocks 41 to 41": {20, 41}, "for blocks 9 to 9": {9, 40}, "as late as block 900": {10, 900}} {
		r := replayRun(t, tape)
		r.From, r.Settings.To = &blocks[0], &blocks[1]
		_, err := replay.Backfill(background, r)
		if WantError(t, err, want, "covers blocks 10 to 40", "tape extend"); len(hashes(t, r.FS, data)) > 0 {
			t.Error("something was sealed")
		}
	}
}

func TestAnUnfinishedTapeGivesRightRowsAsFarAsItGoes(t *testing.T) {
	t.Parallel()
	n, dir := simNest(t, small, "seal_span = 25"), t.TempDir()
	o, tape := liveRun(n, &faulty.Provider{Next: sim.Node{Chain: small}, Faults: faulty.All(), Rate: 0.2, Limits: faulty.Limits{NoTimestamps: true}}), newTape(t, dir)
	o.Settings.Window, o.Settings.Path = 7, indexer.Direct
	Must(record(t, background, o, tape))(t)
	whole, reached := ReadFile(t, tape), map[string]uint64{}
	step := QuickOrFull(662, 331)
	for size := (len(whole) - 331) % step; size < len(whole); size += step {
		Check(t, os.WriteFile(tape, whole[:size], 0o644))
		if Must(verify.Tape(tape))(t).Status != reports.Unclear {
			t.Fatalf("cut at %d: not reported", size)
		}
		for name, run := range map[string]func(context.Context, replay.Options) (indexer.Result, error){"by content": replay.Backfill, "exact": replay.Exact} {
			r := replay.Options{Tape: Must(tapes.Open(tape))(t), Nest: n, Data: data, Settings: indexer.DefaultSettings(), FS: vfs.NewMem()}
			result, err := run(background, r)
			if Check(t, r.Tape.Close()); result.SealedThrough < reached[name] || err == nil && result.SealedThrough != small.Blocks || errors.Is(err, tapes.ErrDiverged) {
				t.Fatalf("%s, cut at %d: through block %d: %v", name, size, result.SealedThrough, err)
			}
			if reached[name] = result.SealedThrough; result.SealedThrough > 0 {
				sameBytes(t, name, cleanRun(t, small, n, nil, &result.SealedThrough), r.FS)
			}
		}
	}
	if reached["by content"] < 50 || reached["exact"] < 50 {
		t.Error(reached)
	}
}

func TestExactReplayRepeatsAFailureAndNoticesAChange(t *testing.T) {
	t.Parallel()
	o, tape := liveRun(simNest(t, small, "seal_span = 10"), refusing(ProviderError{Status: 401, Body: "key revoked"}, func(r *http.Request) bool {
		return strings.Contains(RequestBody(r), `"toBlock":"0x2`)
	})), newTape(t, t.TempDir())
	o.Settings.Window = 8
	_, recorded := record(t, background, o, tape)
	r := replayRun(t, tape)
	_, repeated := replay.Exact(background, r)
	WantError(t, recorded, "key revoked")
	WantError(t, repeated, recorded.Error())
	sameBytes(t, "after the failure", hashes(t, o.FS, data), r.FS)

	r = replayRun(t, tape)
	r.Nest = simNest(t, exchange, "")
	_, err := replay.Exact(background, r)
	WantError(t, err, "diverged", "at record ")
}

func TestExtendFetchesOnlyWhatIsLacking(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 6, Workload: sim.Mixed, Blocks: 80, Events: 300, Pairs: 12})
	var mu sync.Mutex
	served := map[string]int{}
	node := EditAnswers(&faulty.Provider{Next: sim.Node{Chain: chain}, Limits: faulty.Limits{NoTimestamps: true, MaxBlocks: 30}}, func(_, answer string) string {
		mu.Lock()
		defer mu.Unlock()
		for _, item := range regexp.MustCompile(`\{"address":"`+strings.ToLower(chain.Token().Hex())+`[^}]*\}|"number":"\w+"`).FindAllString(answer, -1) {
			served[item]++
		}
		return answer
	})
	narrow := chain.Nest("")
	token, _, _ := strings.Cut(narrow["nest.toml"], "\n[[contracts]]\nalias = \"nft\"")
	narrow["nest.toml"] = token + `events = ["Approval"]`
	o, tape := liveRun(Must(nest.Load(narrow))(t), node), newTape(t, t.TempDir())
	// Checks ask for logs again on purpose.
	o.Settings.To, o.Settings.Checks = new(uint64(50)), false
	Must(record(t, background, o, tape))(t)

	wider := chain.Nest("")
	wider["nest.toml"] = strings.Replace(wider["nest.toml"], "abis/nft.json\"\n", "abis/nft.json\"\naddress = \""+strings.Repeat("11", 20)+"\"\n", 1)
	for round, wantRequests := range []bool{true, false} {
		o = liveRun(Must(nest.Load(wider))(t), node)
		o.Recorder, o.Settings.To = Must(tapes.Append(tape))(t), new(uint64(70))
		o.Settings.Checks = false
		if result := Must(live.Extend(background, o))(t); (result.RPC.Requests > 0) != wantRequests {
			t.Errorf("round %d made %d requests", round, result.RPC.Requests)
		}
		Check(t, o.Recorder.Close())
	}
	for item, times := range served {
		// The finalized block is asked for by each run, and the tape's last blocks with and without logs to check the chain.
		if times > 1 && !slices.Contains([]string{`"number":"0x50"`, `"number":"0x32"`, `"number":"0x2c"`}, item) {
			t.Errorf("fetched %d times: %s", times, item)
		}
	}
	direct := liveRun(o.Nest, sim.Node{Chain: chain})
	direct.Settings.To = o.Settings.To
	Must(live.Backfill(background, direct))(t)
	pathsAgree(t, tape, hashes(t, direct.FS, data))
}
