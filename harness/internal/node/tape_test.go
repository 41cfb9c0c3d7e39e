package node_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rpc"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/internal/node"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

var transfer = crypto.Keccak256Hash([]byte("Transfer(address,address,uint256)"))

func serve(t *testing.T, path string) *node.Served {
	tape := Must(tapes.Open(path))(t)
	t.Cleanup(func() { Report(t, tape.Close()) })
	return Must(node.ServeTape(t.Context(), tape, tape.Replayer()))(t)
}

func transfers(t Failer, chain sim.Node, from, to uint64) []types.Log {
	t.Helper()
	if from > to {
		return nil
	}
	return logsIn(t, call(t, chain, "eth_getLogs", `[{"fromBlock":"%#x","toBlock":"%#x","address":%q,"topics":[%q]}]`, from, to, chain.Token(), transfer))
}

// backfilledHead is where the tapes of backfills end. Their chain goes on beyond it.
const backfilledHead = 12

// recordBackfill makes a tape with the blocks, transactions and receipts of a range.
func recordBackfill(t *testing.T) (sim.Node, string) {
	chain := sim.Node{Chain: newChain(20)}
	files := chain.Nest("")
	files["nest.toml"] += "\n[extract]\nblocks = true\ntransactions = true\n"
	_, tape := fixture.Backfill(t, fixture.Run{Nest: Must(nest.Load(files))(t), Node: chain, To: new(uint64(backfilledHead)), Prove: true})
	return chain, tape
}

// reorgs lists how many blocks each change of the followed chain drops and adds. Each makes it longer.
var reorgs = [][2]uint64{{0, 1}, {0, 2}, {1, 2}, {0, 1}, {4, 5}, {2, 3}, {0, 3}, {6, 7}, {0, 1}}

// recordFollowing makes the tapes of a run that follows a chain. It returns the chain as it was at each change.
func recordFollowing(t *testing.T) (history []sim.Node, folder string) {
	chain := sim.NewLive(newChain(60), 20, 8)
	history = []sim.Node{chain.Node()}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()

	// The chain changes once the run has polled its head a few times.
	var mu sync.Mutex
	polls := 0
	transport := Transport(func(r *http.Request) (*http.Response, error) {
		mu.Lock()
		defer mu.Unlock()
		if strings.Contains(RequestBody(r), `"latest"`) {
			polls++
		}

		switch done := len(history) - 1; {
		case polls < 4:
		case done == len(reorgs):
			stop()
		default:
			polls = 0
			chain.Reorg(reorgs[done][0], reorgs[done][1])
			history = append(history, chain.Node())
		}
		return chain.RoundTrip(r)
	})

	settings := indexer.DefaultSettings()
	settings.Endpoints = []string{"http://node"}
	folder = t.TempDir()
	Check(t, live.Follow(ctx, live.Follower{
		Options: live.Options{
			Nest:      Must(nest.Load(chain.Node().Nest("")))(t),
			Data:      t.TempDir(),
			Settings:  settings,
			Transport: transport,
			Clock:     &env.SkippingClock{},
		},
		Tapes: &live.Folder{Dir: folder, MaxBytes: 1 << 30, MaxAge: 1000 * time.Hour},
	}))
	return history, folder
}

func TestGoEthereumReadsAServedTape(t *testing.T) {
	t.Parallel()
	chain, tape := recordBackfill(t)
	ctx := t.Context()

	for _, scheme := range []string{"http", "ws"} {
		client := dial(t, serve(t, tape).Node, scheme)
		latest := Must(client.BlockByNumber(ctx, nil))(t)
		final := Must(client.HeaderByNumber(ctx, big.NewInt(int64(rpc.FinalizedBlockNumber))))(t)
		if Must(client.BlockNumber(ctx))(t) != backfilledHead || latest.Hash() != chain.Hash(backfilledHead) || final.Hash() != latest.Hash() {
			t.Errorf("the latest block is %d, and the final one %d", latest.Number(), final.Number)
		}
		if id := Must(client.NetworkID(ctx))(t); id.Uint64() != chain.ID() {
			t.Errorf("the network is %d", id)
		}
		if _, err := client.HeaderByNumber(ctx, big.NewInt(backfilledHead+1)); !errors.Is(err, ethereum.NotFound) {
			t.Errorf("past the tape's end: %v", err)
		}

		query := ethereum.FilterQuery{FromBlock: big.NewInt(1), Addresses: []common.Address{chain.Token()}, Topics: [][]common.Hash{{transfer}}}
		logs := Must(client.FilterLogs(ctx, query))(t)
		if len(logs) == 0 || len(logs) != len(transfers(t, chain, 1, backfilledHead)) {
			t.Fatalf("%d logs", len(logs))
		}

		for _, log := range logs {
			tx, _, err := client.TransactionByHash(ctx, log.TxHash)
			Check(t, err)
			receipt := Must(client.TransactionReceipt(ctx, log.TxHash))(t)
			header := Must(client.HeaderByHash(ctx, log.BlockHash))(t)
			inBlock := Must(client.FilterLogs(ctx, ethereum.FilterQuery{BlockHash: &log.BlockHash}))(t)
			if tx.Hash() != log.TxHash || receipt.TxHash != log.TxHash || header.Hash() != log.BlockHash || inBlock[log.Index].TxHash != log.TxHash {
				t.Errorf("log %d of block %d does not lead to its transaction, receipt and block", log.Index, log.BlockNumber)
			}
		}
	}
}

func TestALiveRecordingPlaysItsHeadsAndReorgsInOrder(t *testing.T) {
	t.Parallel()
	history, folder := recordFollowing(t)
	served := serve(t, folder)
	player := Must(served.Rewind())(t)
	n := served.Node

	first := history[0].Tip.Head + 1
	id := call(t, n, "eth_newFilter", `[{"address":%q,"topics":[%q]}]`, history[0].Token(), transfer)
	client := &ledger{}
	for i, then := range history {
		if i > 0 && !player.Step() {
			t.Fatalf("the recording ends before change %d", i)
		}
		if got, want := call(t, n, "eth_getBlockByNumber", `["latest",false]`), call(t, then, "eth_getBlockByNumber", `["latest",false]`); got != want {
			t.Fatalf("after change %d, the latest block is %.200s", i, got)
		}

		var final types.Header
		Check(t, json.Unmarshal([]byte(call(t, n, "eth_getBlockByNumber", `["finalized",false]`)), &final))
		if number := final.Number.Uint64(); number > then.Tip.Final || final.Hash() != then.Hash(number) {
			t.Fatalf("after change %d, block %d is called final", i, number)
		}

		client.take(t, logsIn(t, call(t, n, "eth_getFilterChanges", "[%s]", id))...)
		if want := new(ledger).take(t, transfers(t, then, first, then.Tip.Head)...); !slices.Equal(client.logs, want.logs) {
			t.Fatalf("after change %d, the filter has given\n%v, not\n%v", i, client.logs, want.logs)
		}

		all := logsIn(t, call(t, n, "eth_getLogs", `[{"fromBlock":"0x1","address":%q,"topics":[%q]}]`, then.Token(), transfer))
		if !slices.Equal(new(ledger).take(t, all...).logs, new(ledger).take(t, transfers(t, then, 1, then.Tip.Head)...).logs) {
			t.Fatalf("after change %d, the history is not that of the chain then", i)
		}
	}
	if player.Step() || client.removed == 0 {
		t.Errorf("the recording goes on, or it removed no log (%d)", client.removed)
	}
}

func TestABackfillPlaysBlockByBlock(t *testing.T) {
	t.Parallel()
	chain, tape := recordBackfill(t)
	served := serve(t, tape)
	player := Must(served.Rewind())(t)

	id := call(t, served.Node, "eth_newBlockFilter", "[]")
	number := uint64(0)
	for player.Step() {
		number++
		if got, want := call(t, served.Node, "eth_getFilterChanges", "[%s]", id), fmt.Sprintf("[%q]", chain.Hash(number)); got != want {
			t.Errorf("block %d: %s, want %s", number, got, want)
		}
	}
	if number != backfilledHead {
		t.Errorf("it played %d blocks", number)
	}
}

// recordCalls makes a tape of another program, from lines of a method, its parameters and its answer's member.
func recordCalls(t *testing.T, begin tapes.Begin, lines [][3]string) string {
	path := filepath.Join(t.TempDir(), "t.tape")
	recorder := Must(tapes.Append(path))(t)
	Check(t, recorder.Begin(begin, nil))
	for _, line := range lines {
		call(t, recorder.Transport(Transport(func(r *http.Request) (*http.Response, error) {
			return sim.Respond(r, http.StatusOK, []byte(`{"id":1,`+line[2]+`}`)), nil
		})), line[0], "%s", line[1])
	}
	Check(t, errors.Join(recorder.End(tapes.End{}), recorder.Close()))
	return path
}

func TestAnotherProgramsPollsAreAnsweredInOrder(t *testing.T) {
	t.Parallel()
	n := serve(t, recordCalls(t, tapes.Begin{}, [][3]string{
		{"eth_newFilter", `[{}]`, `"result":"0x1"`},
		{"eth_blockNumber", `[]`, `"result":"0x5"`},
		{"eth_getFilterChanges", `["0x1"]`, `"result":[{"n":1}]`},
		{"eth_getFilterChanges", `["0x1"]`, `"error":{"code":429,"message":"slow down"}`},
		{"eth_getFilterChanges", `["0x1"]`, `"result":[]`},
		{"eth_blockNumber", `[]`, `"result":"0x6"`},
		{"eth_getFilterChanges", `["0x1"]`, `"result":[{"n":2}]`},
	})).Node

	for _, c := range [][3]string{
		{"eth_newFilter", `[{}]`, `"0x1"`},
		{"eth_getFilterChanges", `["0x1"]`, `[{"n":1}] [] [{"n":2}] [] []`},
		{"eth_blockNumber", `[]`, `"0x5" "0x6" "0x6"`},
		{"eth_newFilter", `[{}]`, `"0xf0000000000000000000000000000001"`},
	} {
		for i, want := range strings.Fields(c[2]) {
			if got := call(t, n, c[0], "%s", c[1]); got != want {
				t.Errorf("%s, call %d: %s, want %s", c[0], i+1, got, want)
			}
		}
	}
}

func TestAHeightWithNoBlockIsSkippedWhereParentLinksShowIt(t *testing.T) {
	t.Parallel()
	hash := func(n int) string { return fmt.Sprintf("0x%064x", n) }
	var lines [][3]string
	for _, link := range [][2]int{{1, 0}, {2, 1}, {5, 2}, {7, 6}} {
		header := fmt.Sprintf(`"result":{"number":"%#x","hash":%q,"parentHash":%q}`, link[0], hash(link[0]), hash(link[1]))
		lines = append(lines, [3]string{"eth_getBlockByNumber", fmt.Sprintf(`["%#x",false]`, link[0]), header})
	}

	for _, finalOnly := range []bool{false, true} {
		n := serve(t, recordCalls(t, tapes.Begin{FinalOnly: finalOnly}, lines)).Node
		for number, want := range map[int]string{1: hash(1), 2: hash(2), 3: "null round (3)", 4: "null round (4)", 5: hash(5), 6: "the tape has no answer"} {
			if got := call(t, n, "eth_getBlockByNumber", `["%#x",false]`, number); !strings.Contains(got, want) {
				t.Errorf("block %d: %s, want %s", number, got, want)
			}
		}

		n.Move(node.Tip{})
		id := call(t, n, "eth_newBlockFilter", "[]")
		n.Move(node.Tip{Head: 5})
		var hashes []string
		Check(t, json.Unmarshal([]byte(call(t, n, "eth_getFilterChanges", "[%s]", id)), &hashes))
		if !slices.Equal(hashes, []string{hash(1), hash(2), hash(5)}) {
			t.Errorf("the new blocks are %v", hashes)
		}
	}
}

// By default a backfill fetches few headers, but a client's first question is usually for the latest block.
func TestATapeOfOnlyLogsHasItsLatestBlock(t *testing.T) {
	t.Parallel()
	chain := sim.Node{Chain: newChain(40)}
	_, tape := fixture.Backfill(t, fixture.Run{Nest: Must(nest.Load(chain.Nest("")))(t), Node: chain, To: new(uint64(30))})
	n := serve(t, tape).Node

	if got := call(t, n, "eth_getBlockByNumber", `["latest",false]`); got != call(t, chain, "eth_getBlockByNumber", `["0x1e",false]`) {
		t.Errorf("the latest block is %.300s", got)
	}

	// Its logs name their blocks, even those whose headers it lacks.
	for _, log := range transfers(t, chain, 1, 30) {
		got := logsIn(t, call(t, n, "eth_getLogs", `[{"blockHash":%q,"address":%q,"topics":[%q]}]`, log.BlockHash, chain.Token(), transfer))
		if len(got) != len(transfers(t, chain, log.BlockNumber, log.BlockNumber)) || got[0].BlockHash != log.BlockHash {
			t.Errorf("block %d has %d logs by its hash", log.BlockNumber, len(got))
		}
	}
}

func TestASubscriptionToLogsThatTheTapeLacksEnds(t *testing.T) {
	t.Parallel()
	tape := recordCalls(t, tapes.Begin{}, [][3]string{{"eth_getLogs", `[{"fromBlock":"0x1","toBlock":"0x2"}]`, `"result":[]`}})

	// The tape has the start of the first range, and nothing of the second.
	for _, head := range []uint64{0, 2} {
		n := serve(t, tape).Node
		n.Move(node.Tip{Head: head})

		subscription := Must(dial(t, n, "ws").SubscribeFilterLogs(t.Context(), ethereum.FilterQuery{}, make(chan types.Log)))(t)

		n.Move(node.Tip{Head: 5})
		select {
		case err := <-subscription.Err():
			WantError(t, err, "tape")
		case <-time.After(time.Minute):
			t.Errorf("from block %d, the subscription stays silent", head)
		}
	}
}
