package node_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/ethclient"
	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/internal/node"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

func newChain(blocks uint64) *sim.Chain {
	return sim.New(sim.Config{Seed: 3, Workload: sim.ERC20, Blocks: blocks, Events: 2 * blocks})
}

// call returns a call's result or, if it fails, its error, as JSON.
func call(t Failer, transport http.RoundTripper, method, params string, args ...any) string {
	t.Helper()
	var reply struct{ Result, Error json.RawMessage }
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, fmt.Sprintf(params, args...))
	Check(t, json.Unmarshal(PostRPC(t, transport, body), &reply))
	return string(reply.Result) + string(reply.Error)
}

func logsIn(t Failer, answer string) (logs []types.Log) {
	t.Helper()
	if err := json.Unmarshal([]byte(answer), &logs); err != nil {
		t.Fatalf("%.300s: %v", answer, err)
	}
	return logs
}

// ledger is the logs that a client holds, if it adds what it is sent and drops what is removed.
type ledger struct {
	logs    []string
	removed int
}

func (l *ledger) take(t Failer, logs ...types.Log) *ledger {
	t.Helper()
	for _, log := range logs {
		name := fmt.Sprint(log.BlockNumber, log.Index, log.BlockHash)
		i := slices.Index(l.logs, name)
		if log.Removed != (i >= 0) {
			t.Fatalf("log %s was sent twice, or removed without being sent", name)
		}

		if log.Removed {
			l.logs = slices.Delete(l.logs, i, i+1)
			l.removed++
		} else {
			l.logs = append(l.logs, name)
		}
	}
	return l
}

func logsOf(t Failer, chain http.RoundTripper, from, to uint64) []string {
	t.Helper()
	answer := call(t, chain, "eth_getLogs", `[{"fromBlock":"%#x","toBlock":"%#x"}]`, from, to)
	return new(ledger).take(t, logsIn(t, answer)...).logs
}

func dial(t *testing.T, n *node.Node, scheme string) *ethclient.Client {
	server := httptest.NewServer(n.Handler(n))
	t.Cleanup(server.Close)
	client := Must(ethclient.Dial(strings.Replace(server.URL, "http", scheme, 1)))(t)
	t.Cleanup(client.Close)
	return client
}

func receive[T any](t *testing.T, from <-chan T, subscription ethereum.Subscription) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case err := <-subscription.Err():
		t.Fatalf("the subscription ended: %v", err)
	case <-time.After(time.Minute):
		t.Fatal("no notification came")
	}
	return value
}

func TestTagsFollowTheTipAndNothingAboveItShows(t *testing.T) {
	t.Parallel()
	chain := sim.Node{Chain: newChain(40)}
	n := node.New(chain, node.Tip{Head: 20, Final: 10})
	block := func(number uint64) string { return call(t, chain, "eth_getBlockByNumber", `["%#x",true]`, number) }
	var body struct{ Transactions []json.RawMessage }
	Check(t, json.Unmarshal([]byte(block(20)), &body))

	for _, c := range [][3]string{
		{"eth_blockNumber", `[]`, `"0x14"`},
		{"net_version", `[]`, fmt.Sprintf(`"%d"`, chain.ID())},
		{"eth_getBlockByNumber", `["latest",true]`, block(20)},
		{"eth_getBlockByNumber", `["pending",true]`, block(20)},
		{"eth_getBlockByNumber", `["safe",true]`, block(10)},
		{"eth_getBlockByNumber", `["0x15",true]`, "null"},
		{"eth_getBlockReceipts", `["0x15"]`, "null"},
		{"eth_call", `[{},{"blockNumber":"0x15"}]`, "header not found"},
		{"eth_getLogs", `[{"fromBlock":"finalized"}]`, call(t, chain, "eth_getLogs", `[{"fromBlock":"0xa","toBlock":"0x14"}]`)},
		{"eth_getLogs", `[{"fromBlock":"0x1","toBlock":"0x15"}]`, "beyond current head"},
		{"eth_getLogs", `[{"fromBlock":"soon"}]`, "a number in hex or a tag"},
		{"eth_getBlockTransactionCountByNumber", `["latest"]`, fmt.Sprintf(`"%#x"`, len(body.Transactions))},
		{"eth_getTransactionByBlockHashAndIndex", fmt.Sprintf(`[%q,"0x0"]`, chain.Hash(20)), string(body.Transactions[0])},
		{"eth_getTransactionByBlockNumberAndIndex", `["0x14","0xffff"]`, "null"},
		{"eth_getFilterChanges", `["0x1"]`, "filter not found"},
	} {
		if got := call(t, n, c[0], "%s", c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%s %s: %.200s, want %.200s", c[0], c[1], got, c[2])
		}
	}

	batch := PostRPC(t, n, `[{"id":"a","method":"eth_chainId"},{"id":7,"method":"eth_blockNumber"},{"id":null,"method":"eth_chainId"}]`)
	want := fmt.Sprintf(`[{"jsonrpc":"2.0","id":"a","result":"%#x"},{"jsonrpc":"2.0","id":7,"result":"0x14"},{"jsonrpc":"2.0","id":null,"result":"%#[1]x"}]`, chain.ID())
	if string(batch) != want {
		t.Errorf("a mixed batch: %s", batch)
	}
}

// A list of logs may be larger than memory, and a client may want only its beginning.
func TestAMixedBatchIsPassedOnAsItIsRead(t *testing.T) {
	t.Parallel()
	logs := strings.NewReader(`{"jsonrpc":"2.0","id":2,"result":[` + strings.Repeat(" ", 1<<20) + "]}")
	n := node.New(Transport(func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(logs)}, nil
	}), node.Tip{Head: 20})

	batch := strings.NewReader(`[{"id":1,"method":"eth_blockNumber"},{"id":2,"method":"eth_getLogs","params":[{}]}]`)
	response := Must(n.RoundTrip(httptest.NewRequest(http.MethodPost, "/", batch)))(t)
	defer response.Body.Close()

	const want = `[{"jsonrpc":"2.0","id":1,"result":"0x14"},{"jsonrpc":"2.0","id":2,"result":[`
	beginning := Must(io.ReadAll(io.LimitReader(response.Body, int64(len(want)))))(t)
	if string(beginning) != want || logs.Len() < 1<<20 {
		t.Errorf("it began with %s, and left %d bytes unread", beginning, logs.Len())
	}
}

// Whatever the reorgs, the failures of the chain and the polls that are left out, a client ends with the chain's logs.
func TestAFilterKeepsAClientRight(t *testing.T) {
	t.Parallel()
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		chain := sim.NewLive(newChain(200), 20, 8)
		failing := false
		n := node.New(Transport(func(r *http.Request) (*http.Response, error) {
			if failing {
				return nil, errors.New("the chain is down")
			}
			return chain.RoundTrip(r)
		}), node.Tip{Head: 20, Final: 12})

		id := call(t, n, "eth_newFilter", `[{}]`)
		chain.Grow(12)
		client := &ledger{}
		for range 30 {
			dropped := random.Uint64N(3)
			fork := chain.Node().Tip.Head + 1 - dropped
			chain.Reorg(dropped, max(dropped, 1)-1+random.Uint64N(4))
			tip := node.Tip(*chain.Node().Tip)
			// The owner may name a lower block than the first that was replaced.
			n.Reorg(fork-random.Uint64N(3), tip)
			if random.IntN(3) == 0 {
				continue
			}

			failing = random.IntN(4) == 0
			answer := call(t, n, "eth_getFilterChanges", "[%s]", id)
			if strings.Contains(answer, "the chain is down") {
				continue
			}
			client.take(t, logsIn(t, answer)...)
			if diff := cmp.Diff(logsOf(t, chain, 21, tip.Head), client.logs); diff != "" {
				t.Fatalf("seed %d, at block %d:\n%s", seed, tip.Head, diff)
			}
		}
		if client.removed == 0 {
			t.Errorf("seed %d removed no log", seed)
		}
	}
}

func TestSubscriptionsTellOfHeadsAndRemovedLogs(t *testing.T) {
	t.Parallel()
	chain := sim.NewLive(newChain(100), 20, 8)
	n := node.New(chain, node.Tip{Head: 20})
	client := dial(t, n, "ws")

	heads, logs := make(chan *types.Header, 100), make(chan types.Log, 1000)
	toHeads := Must(client.SubscribeNewHead(t.Context(), heads))(t)
	toLogs := Must(client.SubscribeFilterLogs(t.Context(), ethereum.FilterQuery{}, logs))(t)

	held := &ledger{}
	for _, step := range []struct{ dropped, added uint64 }{{0, 5}, {3, 4}, {2, 1}} {
		fork := chain.Node().Tip.Head + 1 - step.dropped
		chain.Reorg(step.dropped, step.added)
		tip := node.Tip(*chain.Node().Tip)
		n.Reorg(fork, tip)

		for number := fork; number <= tip.Head; number++ {
			if header := receive(t, heads, toHeads); header.Hash() != chain.Node().Hash(number) {
				t.Fatalf("block %d came in the place of block %d", header.Number, number)
			}
		}
		for want := logsOf(t, chain, 21, tip.Head); !slices.Equal(held.logs, want); {
			held.take(t, receive(t, logs, toLogs))
		}
	}

	toHeads.Unsubscribe()
	if head := Must(client.BlockNumber(t.Context()))(t); head != 25 || held.removed == 0 {
		t.Errorf("the head is %d, and %d logs were removed", head, held.removed)
	}
}
