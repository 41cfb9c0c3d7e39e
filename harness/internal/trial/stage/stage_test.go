package stage_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/ethclient"
	"github.com/ethereum/go-ethereum/rpc"
	"github.com/ethereum/go-ethereum/trie"
	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

func dial(t *testing.T, node http.RoundTripper) *ethclient.Client {
	client := Must(rpc.DialOptions(t.Context(), "http://node", rpc.WithHTTPClient(&http.Client{Transport: node})))(t)
	t.Cleanup(client.Close)
	return ethclient.NewClient(client)
}

func number(n uint64) *big.Int { return new(big.Int).SetUint64(n) }

func logs(t *testing.T, node http.RoundTripper, from, to uint64, addresses ...common.Address) []types.Log {
	return Must(dial(t, node).FilterLogs(t.Context(), ethereum.FilterQuery{FromBlock: number(from), ToBlock: number(to), Addresses: addresses}))(t)
}

// wantSameLogs compares all that staging promises to keep of a log.
func wantSameLogs(t *testing.T, got, want []types.Log) {
	t.Helper()
	kept := func(logs []types.Log) (texts []string) {
		for _, log := range logs {
			texts = append(texts, fmt.Sprintf("%d %d %d %s %s %v %x", log.BlockNumber, log.TxIndex, log.Index, log.TxHash, log.Address, log.Topics, log.Data))
		}
		return texts
	}
	if !slices.Equal(kept(got), kept(want)) || len(want) == 0 {
		t.Errorf("the %d staged logs are not the source's %d: %.2000s", len(got), len(want), cmp.Diff(kept(want), kept(got)))
	}
}

// wantConsistent holds a branch to Ethereum's rules, as go-ethereum's client computes them.
func wantConsistent(t *testing.T, view stage.View, from, to uint64) {
	t.Helper()
	client := dial(t, view)
	parent := Must(client.HeaderByNumber(t.Context(), number(from-1)))(t)
	for n := from; n <= to; n++ {
		header := Must(client.HeaderByNumber(t.Context(), number(n)))(t)
		hash := header.Hash()
		receipts := types.Receipts(Must(client.BlockReceipts(t.Context(), rpc.BlockNumberOrHashWithHash(hash, false)))(t))
		if header.ParentHash != parent.Hash() || header.Time < parent.Time {
			t.Fatalf("block %d does not follow its parent", n)
		}
		if header.Bloom != types.MergeBloom(receipts) || header.ReceiptHash != types.DeriveSha(receipts, trie.NewStackTrie(nil)) {
			t.Fatalf("the bloom or the root of block %d is not that of its receipts", n)
		}

		var inReceipts []types.Log
		for index, receipt := range receipts {
			if receipt.TransactionIndex != uint(index) || receipt.BlockHash != hash {
				t.Fatalf("block %d: receipt %d is misplaced", n, index)
			}
			for _, log := range receipt.Logs {
				if log.Index != uint(len(inReceipts)) || log.BlockHash != hash || log.TxHash != receipt.TxHash {
					t.Fatalf("block %d: log %d is misplaced", n, len(inReceipts))
				}
				inReceipts = append(inReceipts, *log)
			}
		}
		if len(inReceipts) > 0 {
			wantSameLogs(t, Must(client.FilterLogs(t.Context(), ethereum.FilterQuery{BlockHash: &hash}))(t), inReceipts)
			last := inReceipts[len(inReceipts)-1]
			if Must(client.TransactionReceipt(t.Context(), last.TxHash))(t).BlockHash != hash {
				t.Fatalf("block %d: a receipt by hash is of another block", n)
			}
		}
		parent = header
	}
}

func stageTape(t *testing.T, path string, span stage.Span) (*stage.Chain, error) {
	tape := Must(tapes.Open(path))(t)
	t.Cleanup(func() { Check(t, tape.Close()) })
	history, err := stage.FromTape(t.Context(), tape, sim.ChainID, span)
	if err != nil {
		return nil, err
	}
	return stage.New(history, 16)
}

// throughProxy records what another program asks of a node, as `tape proxy` does.
func throughProxy(t *testing.T, node http.RoundTripper, ask func(http.RoundTripper)) string {
	path := filepath.Join(t.TempDir(), "other.tape")
	recorder := Must(tapes.Append(path))(t)
	Check(t, recorder.Begin(tapes.Begin{Command: "tape proxy"}, nil))
	ask(recorder.Transport(node))
	Check(t, errors.Join(recorder.End(tapes.End{}), recorder.Close()))
	return path
}

func TestATapeOfSomeLogsBecomesAWholeChain(t *testing.T) {
	t.Parallel()
	source := sim.New(sim.Config{Seed: 2, Workload: sim.Mixed, Blocks: 30, Events: 200, Pairs: 4})
	node := sim.Node{Chain: source}

	// The ranges overlap, and some answers list logs twice or have removed ones.
	provider := &faulty.Provider{Next: node, Faults: []faulty.Fault{"duplicate-logs", "removed-logs"}, Rate: 1}
	path := throughProxy(t, provider, func(proxy http.RoundTripper) {
		for from := uint64(1); from <= 21; from += 5 {
			logs(t, proxy, from, from+9, source.Token())
		}
	})

	chain := Must(stageTape(t, path, stage.Span{}))(t)
	view := chain.At(chain.End())
	wantSameLogs(t, logs(t, view, 0, view.Head, source.Token()), logs(t, node, 1, 30, source.Token()))
	wantConsistent(t, view, chain.From, view.Head)
	if made := chain.MadeUp; made.Headers != int(chain.To-chain.From+1) || made.Transactions == 0 || made.Logs == 0 {
		t.Errorf("it claims to have made up %+v", made)
	}

	// A client that hashes a made-up transaction for itself must still find its receipt.
	client := dial(t, view)
	block := Must(client.BlockByNumber(t.Context(), number(chain.WithLogs[0])))(t)
	Must(client.TransactionReceipt(t.Context(), block.Transactions()[0].Hash()))(t)
	if block.TxHash() != types.DeriveSha(block.Transactions(), trie.NewStackTrie(nil)) {
		t.Error("the root is not that of the transactions")
	}
}

func TestForksAreValidAndDifferAsTheyClaim(t *testing.T) {
	t.Parallel()
	source := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 20, Events: 100})
	chain := Must(stage.New(Must(stage.FromSynthetic(t.Context(), source, stage.Span{}))(t), 16))(t)
	base := chain.WithLogs[2] - 1
	canonical := map[common.Hash]uint64{}
	for _, log := range logs(t, chain.At(20), 1, 20) {
		canonical[log.TxHash] = log.BlockNumber
	}

	for _, content := range []stage.Content{stage.Dropped, stage.Moved, stage.Empty} {
		fork := chain.Fork(base, 3, content)
		wantConsistent(t, fork, base, fork.Head)
		if shared := fork.Shared(chain.At(20)); shared != base {
			t.Errorf("fork %d shares the blocks up to %d, not %d", content, shared, base)
		}

		var dropped, moved int
		orphans := logs(t, fork, base+1, fork.Head)
		for _, log := range orphans {
			if block, lands := canonical[log.TxHash]; !lands {
				dropped++
			} else if block != log.BlockNumber {
				moved++
			}
		}
		if (dropped > 0) != (content == stage.Dropped) || (moved > 0) != (content == stage.Moved) {
			t.Errorf("fork %d has %d dropped and %d moved logs", content, dropped, moved)
		}

		// After the reorg, the orphan is known only by its hash.
		tip := Must(dial(t, fork).HeaderByNumber(t.Context(), nil))(t).Hash()
		after := dial(t, chain.At(20))
		Must(after.HeaderByHash(t.Context(), tip))(t)
		if content == stage.Dropped {
			_, err := after.TransactionReceipt(t.Context(), orphans[0].TxHash)
			WantError(t, err, "not found")
		}
	}

	_, err := dial(t, chain.At(10)).FilterLogs(t.Context(), ethereum.FilterQuery{FromBlock: number(1), ToBlock: number(11)})
	WantError(t, err, "beyond current head")
}

func TestEveryKindOfSourceIndexesFromTheStagedChain(t *testing.T) {
	t.Parallel()
	source := sim.New(sim.Config{Seed: 1, Workload: sim.Everything, Blocks: 24, Events: 80, Pairs: 3})
	n := Must(nest.Load(source.Nest("")))(t)
	_, path := fixture.Backfill(t, fixture.Run{Nest: n, Node: sim.Node{Chain: source}})

	chain := Must(stageTape(t, path, stage.Span{}))(t)
	if chain.MadeUp.Headers != 0 || chain.MadeUp.Transactions != 0 {
		t.Errorf("the tape has every block, but it made up %+v", chain.MadeUp)
	}

	// With proofs, the indexer checks every hash and root. Calls and documents come from the tape.
	_, again := fixture.Backfill(t, fixture.Run{Nest: n, Node: chain.At(chain.End()), Prove: true})
	rows := func(path string) uint64 {
		tape := Must(tapes.Open(path))(t)
		defer tape.Close()
		return tape.Latest().End.Rows
	}
	if got, want := rows(again), rows(path); got != want || want == 0 {
		t.Errorf("the staged chain gives %d rows, and its source %d", got, want)
	}

	// A fork's rows need calls that the tape has only for other blocks.
	fork := chain.Fork(chain.WithLogs[3], 3, stage.Dropped)
	fork.Final = fork.Head
	fixture.Backfill(t, fixture.Run{Nest: n, Node: fork})
}

func TestRealBlocksAreStagedWithoutTheirOrphans(t *testing.T) {
	t.Parallel()
	const blocks = 6
	for _, dir := range Corpus(t, "polygon-follow/*/orphaned")[:1] {
		orphan := ReadBlock(t, Must(filepath.Glob(dir + "/*"))(t)[0])
		node := &Node{ChainID: 137, Orphans: []*Block{orphan}}
		for _, file := range Must(filepath.Glob(dir + "/../canonical/*"))(t) {
			if block := ReadBlock(t, file); block.Number+blocks/2 > orphan.Number && len(node.Blocks) < blocks {
				node.Blocks = append(node.Blocks, block)
			}
		}
		from, to := node.Blocks[0].Number, node.Blocks[len(node.Blocks)-1].Number
		real := Transport(func(request *http.Request) (*http.Response, error) {
			answer := httptest.NewRecorder()
			node.ServeHTTP(answer, request)
			return answer.Result(), nil
		})

		topic := crypto.Keccak256Hash([]byte("Transfer(address,address,uint256)"))
		transfers := ethereum.FilterQuery{FromBlock: number(from), ToBlock: number(to), Topics: [][]common.Hash{{topic}}}
		var want []types.Log
		path := throughProxy(t, real, func(proxy http.RoundTripper) {
			client := dial(t, proxy).Client()
			var ignored json.RawMessage
			want = Must(dial(t, proxy).FilterLogs(t.Context(), transfers))(t)
			for n := from; n <= to; n++ {
				Check(t, client.Call(&ignored, "eth_getBlockByNumber", fmt.Sprintf("%#x", n), true))
			}
			// The orphan is the last to be recorded, and must lose all the same.
			Check(t, client.Call(&ignored, "eth_getBlockByHash", orphan.Hash, true))
			Check(t, client.Call(&ignored, "eth_getLogs", map[string]any{"blockHash": orphan.Hash, "topics": transfers.Topics}))
		})

		chain := Must(stageTape(t, path, stage.Span{}))(t)
		view := chain.At(chain.End())
		wantSameLogs(t, Must(dial(t, view).FilterLogs(t.Context(), transfers))(t), want)
		wantConsistent(t, view, from, to+1)

		// The blocks long before the range link up too.
		var early, late struct{ Hash, ParentHash common.Hash }
		client := dial(t, view).Client()
		Check(t, client.Call(&late, "eth_getBlockByNumber", "0x65", false))
		Check(t, client.Call(&early, "eth_getBlockByHash", late.ParentHash, false))
		if early.Hash != late.ParentHash {
			t.Errorf("block 100 is %s, but its child names %s", early.Hash, late.ParentHash)
		}
	}
}

func TestARangeThatCannotBeStagedIsRefused(t *testing.T) {
	t.Parallel()
	source := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 20, Events: 100})
	path := throughProxy(t, sim.Node{Chain: source}, func(proxy http.RoundTripper) { logs(t, proxy, 1, 20) })

	for to, want := range map[uint64]error{2: stage.ErrTooFewLogs, 0: stage.ErrTooFewLogs, 5_000_000: stage.ErrTooLarge} {
		if _, err := stageTape(t, path, stage.Span{To: &to}); !errors.Is(err, want) {
			t.Errorf("up to block %d: got %v, want %v", to, err, want)
		}
	}
}
