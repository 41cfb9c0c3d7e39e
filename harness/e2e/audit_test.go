package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/harness/sim/forge"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/audit"
)

func auditOf(t Failer, tape *tapes.Tape, trust *evm.Hash, allowRecorded bool) *reports.Report {
	return Must(audit.Tape(background, tape, audit.Options{Trust: trust, AllowRecorded: allowRecorded, FS: vfs.NewMem(), Scratch: "/"}))(t).Report
}

// proving records a backfill with proofs.
func proving(t *testing.T, n *nest.Nest, transport http.RoundTripper, change func(*live.Options)) (o live.Options, tape string, err error) {
	o, tape = liveRun(n, transport), newTape(t, t.TempDir())
	if o.Settings.Prove = true; change != nil {
		change(&o)
	}
	_, err = record(t, background, o, tape)
	return o, tape, err
}

// editing passes a node's answers to some methods through a forger's hands.
func editing(node http.RoundTripper, change func(forge.Object) []forge.Object, methods ...string) Transport {
	return EditAnswers(node, func(request, answer string) string {
		if request == "" {
			return answer
		}
		return string(forge.Objects(change, methods...)(&tapes.Entry{Record: tapes.Record{Exchange: &tapes.Exchange{}}, Request: []byte(request)}, []byte(answer)))
	})
}

func droppingLogsOf(block string) func(forge.Object) []forge.Object {
	return func(o forge.Object) []forge.Object {
		if o["blockNumber"] == block && o["topics"] != nil {
			return nil
		}
		return []forge.Object{o}
	}
}

func TestReceiptsOverruleAProviderThatDropsLogs(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 2, Workload: sim.Mixed, Blocks: 40, Events: 40, Pairs: 6})
	n, trust := simNest(t, chain, "seal_span = 16"), chain.Hash(40)
	want := cleanRun(t, chain, n, nil, nil)
	for _, noReceipts := range []bool{false, true} {
		var log strings.Builder
		liar := &faulty.Provider{Next: editing(sim.Node{Chain: chain}, droppingLogsOf("0x1"), "eth_getLogs"), Limits: faulty.Limits{NoReceipts: noReceipts}}
		o, tape, err := proving(t, n, liar, func(o *live.Options) { o.Log = slog.New(slog.NewTextHandler(&log, nil)) })
		if Check(t, err); !regexp.MustCompile(`receipts, which win" endpoint=http://a because="in block 1, log . is missing`).MatchString(log.String()) {
			t.Error(log.String())
		}
		sameBytes(t, "overruled", want, o.FS)
		pathsAgree(t, tape, want)
		passes(t, auditOf(t, replayRun(t, tape).Tape, &trust, false))
	}

	honest, forger := sim.Node{Chain: chain}, editing(sim.Node{Chain: chain}, droppingLogsOf("0x1"))
	_, _, err := proving(t, n, forger, nil)
	if WantError(t, err, "at block 1", "receiptsRoot"); !errors.Is(err, proof.ErrWrong) {
		t.Error(err)
	}
	o, tape, err := proving(t, n, Transport(func(r *http.Request) (*http.Response, error) {
		return map[string]http.RoundTripper{"a": forger, "b": honest}[r.URL.Host].RoundTrip(r)
	}), func(o *live.Options) { o.Settings.Endpoints = []string{"http://a", "http://b"} })
	Check(t, err)
	sameBytes(t, "with a second endpoint", want, o.FS)
	passes(t, auditOf(t, replayRun(t, tape).Tape, &trust, false))
}

// forgery is one random lie, and the tape that it is told on.
type forgery struct {
	*rand.Rand
	chain *sim.Chain
	block string
}

func (f forgery) flip(value any) string {
	text := []byte(fmt.Sprint(value))
	if len(text) == len("0x") {
		return "0x01"
	}
	at := max(2, len(text)-1-f.IntN(40))
	text[at] = map[bool]byte{true: '2', false: '1'}[text[at] == '1']
	return string(text)
}

// nth changes one of the block's objects that have a key, the same way wherever it occurs.
func (f forgery) nth(key, index string, change func(forge.Object) []forge.Object) forge.Edit {
	n, seed := fmt.Sprintf("%#x", f.IntN(2)), f.Uint64()
	methods := [][]string{nil, nil, nil, {"eth_getLogs"}, {"eth_getBlockReceipts", "eth_getTransactionReceipt"}, {"eth_getBlockByNumber"}}[f.IntN(6)]
	return forge.Objects(func(o forge.Object) []forge.Object {
		if o[key] == nil || o["blockNumber"] != f.block && o["number"] != f.block || index != "" && o[index] != n {
			return []forge.Object{o}
		}
		*f.Rand = *rand.New(rand.NewPCG(seed, 0))
		return change(o)
	}, methods...)
}

func (f forgery) changing(key, index string, fields ...string) forge.Edit {
	field, remove := fields[f.IntN(len(fields))], f.IntN(8) == 0
	return f.nth(key, index, func(o forge.Object) []forge.Object {
		if topics, ok := o[field].([]any); ok && len(topics) > 0 {
			topics[len(topics)-1] = f.flip(topics[len(topics)-1])
		} else if o[field] = f.flip(o[field]); remove {
			delete(o, field)
		}
		return []forge.Object{o}
	})
}

func (f forgery) edit(t Failer, kind string) forge.Edit {
	drop := func(forge.Object) []forge.Object { return nil }
	switch kind {
	case "dropped log":
		return f.nth("topics", "logIndex", drop)
	case "added log":
		return f.nth("topics", "logIndex", func(o forge.Object) []forge.Object {
			extra := maps.Clone(o)
			extra["logIndex"] = "0x99"
			return []forge.Object{o, extra}
		})
	case "moved log":
		return f.changing("topics", "logIndex", "logIndex", "transactionIndex", "blockNumber", "blockHash")
	case "edited log":
		return f.changing("topics", "logIndex", "data", "topics", "address", "transactionHash", "blockTimestamp")
	case "edited transaction":
		return f.changing("input", "transactionIndex", "hash", "from", "to", "input", "value", "nonce", "gasPrice", "type", "transactionIndex", "gas", "maxFeePerGas")
	case "dropped transaction":
		return f.nth("from", "transactionIndex", drop)
	case "edited receipt":
		return f.changing("status", "transactionIndex", "status", "transactionHash", "logsBloom")
	case "edited header":
		return f.changing("parentHash", "", "timestamp", "logsBloom", "hash", "parentHash", "miner", "size", "baseFeePerGas", "gasUsed")
	case "missing block":
		return f.nth("parentHash", "", drop)
	case "changed document":
		return func(e *tapes.Entry, body []byte) []byte {
			if e.Exchange.Path != "" && len(body) > 0 && f.IntN(2) == 0 {
				body[f.IntN(len(body))] ^= 1
			}
			return body
		}
	}
	fork, share := sim.Node{Chain: f.chain.Fork(Quantity(t, f.block), f.Uint64())}, []float64{1, 0.5}[f.IntN(2)]
	fork.Hash(fork.Head())
	return func(e *tapes.Entry, body []byte) []byte {
		if e.Exchange.Path != "" || f.Float64() >= share {
			return body
		}
		request := Must(http.NewRequest(http.MethodPost, "", bytes.NewReader(e.Request)))(t)
		return Must(io.ReadAll(Must(fork.RoundTrip(request))(t).Body))(t)
	}
}

func TestNoForgeryPassesAnAudit(t *testing.T) {
	t.Parallel()
	const blocks = 6
	forgeries := QuickOrFull(330, 1100)
	chain := sim.New(sim.Config{Seed: 3, Workload: sim.Everything, Blocks: blocks, Events: 12, Pairs: 2})
	files := chain.Nest("")
	files["nest.toml"] = regexp.MustCompile(`(?s)\[\[calls]].*\[\[ipfs]]`).ReplaceAllString(files["nest.toml"], "[[ipfs]]")
	trust, kinds := chain.Hash(blocks), []string{
		"dropped log", "added log", "moved log", "edited log", "edited transaction", "dropped transaction", "edited receipt", "edited header", "missing block", "changed document", "swapped fork",
	}
	var honest []*tapes.Tape
	for _, n := range []*nest.Nest{Must(nest.Load(files))(t), Must(nest.Load(sim.New(sim.Config{Seed: chain.Seed, Workload: sim.Mixed}).Nest("")))(t)} {
		_, path, err := proving(t, n, sim.Node{Chain: chain}, nil)
		Check(t, err)
		honest = append(honest, replayRun(t, path).Tape)
		passes(t, auditOf(t, honest[len(honest)-1], &trust, false))
	}
	namesABlock, caught, path := regexp.MustCompile(`FAIL .*blocks? \d`), map[string]int{}, t.TempDir()+"/forged"
	for seed := range uint64(forgeries) {
		f := forgery{Rand: rand.New(rand.NewPCG(seed, 1)), chain: chain}
		f.block = fmt.Sprintf("%#x", 1+f.IntN(blocks))
		kind, file := kinds[seed%uint64(len(kinds))], Must(os.Create(path))(t)
		recorder := Must(tapes.AppendTo("forged", unsynced{file}, 0))(t)
		changed := Must(forge.Tape(background, honest[seed/uint64(len(kinds))%2], recorder, f.edit(t, kind)))(t)
		r := auditOf(t, recorder.Tape(), &trust, false)
		Check(t, file.Close())
		onlyRecorded := r.Status == reports.Unclear && strings.Contains(text(t, r), "recorded: ")
		if changed && !onlyRecorded && !namesABlock.MatchString(text(t, r)) {
			t.Fatalf("seed %d, a %s in block %s:\n%s", seed, kind, f.block, text(t, r))
		} else if changed {
			caught[kind]++
		}
	}
	if t.Log(caught); len(caught) < len(kinds) || slices.Min(slices.Collect(maps.Values(caught))) < forgeries/110 {
		t.Error("too few forgeries of some kind changed a row")
	}
}

type unsynced struct{ *os.File }

func (unsynced) Sync() error { return nil }

func TestWhatIsOnlyRecordedIsNoPass(t *testing.T) {
	t.Parallel()
	chain := everyKind(20)
	trust := chain.Hash(20).Hex()
	_, tape, err := proving(t, simNest(t, chain, ""), sim.Node{Chain: chain}, nil)
	Check(t, err)
	if out := mynah(t, 3, "audit", tape, "--trust", trust); !regexp.MustCompile(`balances +recorded: the result of an eth_call in .*eth_getProof.* result, reverted`).MatchString(out) {
		t.Error(out)
	}
	var r reports.Report
	Check(t, json.NewDecoder(strings.NewReader(mynah(t, 0, "audit", tape, "--trust", strings.ToUpper(trust), "--allow-recorded", "--json"))).Decode(&r))
	if out := mynah(t, 3, "audit", tape, "--allow-recorded"); !strings.Contains(out, "The tape says "+trust) || r.Tables[0].Title != "the nest that was audited" {
		t.Error(out)
	}
	mynah(t, 1, "audit", tape, "--trust", chain.Hash(19).Hex(), "--allow-recorded")
	_, plain, _ := proving(t, simNest(t, chain, ""), sim.Node{Chain: chain}, func(o *live.Options) { o.Settings.Prove = false })
	if out := mynah(t, 3, "audit", plain, "--trust", trust); !strings.Contains(out, "made without --prove") || strings.Contains(out, " proven  ") {
		t.Error(out)
	}
	mynah(t, 0, "audit", plain, "--allow-recorded", "--trust", trust)
	mynah(t, 3, "audit", plain, "--allow-recorded")
	mynah(t, 1, "audit", plain, "--allow-recorded", "--trust", chain.Hash(19).Hex())
}

func TestAnExtendedTapeStillProves(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 6, Workload: sim.Mixed, Blocks: 40, Events: 200, Pairs: 6})
	for _, limits := range []faulty.Limits{{}, {NoReceipts: true}} {
		node := &faulty.Provider{Next: sim.Node{Chain: chain}, Limits: limits}
		_, tape, err := proving(t, simNest(t, chain, ""), node, func(o *live.Options) { o.Settings.To = new(uint64(20)) })
		Check(t, err)
		o := liveRun(simNest(t, chain, ""), node)
		o.Recorder, o.Settings.To = Must(tapes.Append(tape))(t), new(uint64(40))
		Must(live.Extend(background, o))(t)
		Check(t, o.Recorder.Close())
		mynah(t, 0, "audit", tape, "--trust", chain.Hash(40).Hex())
	}
}
