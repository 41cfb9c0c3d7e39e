// Command indexer is a small indexer of ERC-20 transfers, for testing trials. It is right unless
// its argument names one of the bugs below, each of which real indexers have had.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"maps"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/ethclient"
	"github.com/ethereum/go-ethereum/rpc"
)

const (
	skipsWindowEdge = "skips-window-edge"
	floatAmounts    = "float-amounts"
	hoardsMemory    = "hoards-memory"

	dropsFailedPages = "drops-failed-pages"
	neverRetries     = "never-retries"
	triesThreeTimes  = "tries-three-times"

	fixedWindow = "fixed-window"
	fixedBatch  = "fixed-batch"

	ignoresReorgs     = "ignores-reorgs"
	keepsTwelveHashes = "keeps-twelve-hashes"
	overwritesOnly    = "overwrites-only"
	hashesFromLogs    = "hashes-from-logs"
	hashesInMemory    = "hashes-in-memory"

	cursorFirst    = "cursor-first"
	cursorInMemory = "cursor-in-memory"

	keepsDuplicates = "keeps-duplicates"
	trustsLogs      = "trusts-logs"
)

// These arguments are no bugs. Each is another right way to follow a chain.
const (
	staysBehind = "stays-behind"
	runsOnce    = "runs-once"
	listens     = "listens"
)

var (
	bug      string
	transfer = crypto.Keccak256Hash([]byte("Transfer(address,address,uint256)"))
	ctx      = context.Background()
)

type row struct {
	Block, Index uint64
	Value        string
}

// state is all that survives a restart.
type state struct {
	Next   uint64
	Hashes map[uint64]common.Hash
	Rows   []row
}

type indexer struct {
	state
	client        *ethclient.Client
	token         common.Address
	window, batch uint64
	heads         chan *types.Header
	hoard         [][]byte
}

func main() {
	if len(os.Args) > 1 {
		bug = os.Args[1]
	}
	client, err := ethclient.Dial(os.Getenv("MYNAH_RPC"))
	if err != nil {
		log.Fatal(err)
	}
	x := &indexer{client: client, token: common.HexToAddress(os.Getenv("TOKEN")), window: 30, batch: 10}
	x.load()
	if bug == listens {
		x.subscribe()
	}

	for failures := 0; ; {
		err := x.step()
		if err == nil {
			failures = 0
			continue
		}

		failures++
		if bug == neverRetries || bug == triesThreeTimes && failures == 3 {
			log.Fatal(err)
		}
		log.Print(err)
		time.Sleep(100 * time.Millisecond)
	}
}

func scratch(name string) string { return filepath.Join(os.Getenv("MYNAH_SCRATCH"), name) }

func (x *indexer) load() {
	from, _ := strconv.ParseUint(os.Getenv("MYNAH_FROM"), 10, 64)
	x.state = state{Next: from, Hashes: map[uint64]common.Hash{}}
	if text, err := os.ReadFile(scratch("state.json")); err == nil {
		if err := json.Unmarshal(text, &x.state); err != nil {
			log.Fatal(err)
		}
	}

	switch bug {
	case hashesInMemory:
		clear(x.Hashes)
	case cursorInMemory:
		x.Next = from
	}
	x.save()
}

func (x *indexer) save() {
	text, err := json.Marshal(x.state)
	if err != nil {
		log.Fatal(err)
	}
	replace("state.json", text)

	csv := []byte("block_number,log_index,value\n")
	for _, r := range x.Rows {
		csv = fmt.Appendf(csv, "%d,%d,%s\n", r.Block, r.Index, r.Value)
	}
	replace("rows.csv", csv)
}

func replace(name string, text []byte) {
	err := errors.Join(os.WriteFile(scratch(name+".new"), text, 0o644), os.Rename(scratch(name+".new"), scratch(name)))
	if err != nil {
		log.Fatal(err)
	}
}

// step indexes the next window of blocks, or undoes a reorg, or waits a little.
func (x *indexer) step() error {
	head, err := x.client.BlockNumber(ctx)
	if err != nil {
		return err
	}

	if bug == staysBehind {
		final, err := x.client.HeaderByNumber(ctx, big.NewInt(int64(rpc.FinalizedBlockNumber)))
		if err != nil {
			return err
		}
		head = final.Number.Uint64()
	}

	// The headers come before the check for a reorg. If one happens later, they are stale, and the next step sees that.
	to := min(head, x.Next+x.window-1)
	headers, err := x.headers(x.Next, to)
	if err != nil {
		return err
	}
	if undone, err := x.undoReorg(head); undone || err != nil {
		return err
	}
	if x.Next > head {
		x.wait()
		return nil
	}

	from := x.Next
	if bug == cursorFirst {
		x.Next = to + 1
		x.save()
		x.Next = from
	}
	logs, err := x.logs(from, to, headers)
	if err != nil && bug != dropsFailedPages {
		return err
	}
	x.store(to, headers, logs)
	return nil
}

func (x *indexer) subscribe() {
	socket, err := ethclient.Dial(os.Getenv("MYNAH_WS"))
	if err != nil {
		log.Fatal(err)
	}
	x.heads = make(chan *types.Header)
	if _, err := socket.SubscribeNewHead(ctx, x.heads); err != nil {
		log.Fatal(err)
	}
}

func (x *indexer) wait() {
	switch bug {
	case runsOnce:
		os.Exit(0)
	case listens:
		<-x.heads
	default:
		time.Sleep(100 * time.Millisecond)
	}
}

func (x *indexer) headers(from, to uint64) (map[uint64]*types.Header, error) {
	var calls []rpc.BatchElem
	for number := from; number <= to; number++ {
		calls = append(calls, rpc.BatchElem{Method: "eth_getBlockByNumber", Args: []any{hexutil.Uint64(number), false}, Result: new(*types.Header)})
	}

	headers := map[uint64]*types.Header{}
	for batch := range slices.Chunk(calls, int(x.batch)) {
		if err := x.client.Client().BatchCallContext(ctx, batch); err != nil {
			if bug != fixedBatch {
				x.batch = max(1, x.batch/2)
			}
			return nil, err
		}
		for _, call := range batch {
			header := *call.Result.(**types.Header)
			if call.Error != nil || header == nil {
				return nil, fmt.Errorf("no block %v: %v", call.Args[0], call.Error)
			}
			number := header.Number.Uint64()
			if parent := headers[number-1]; parent != nil && parent.Hash() != header.ParentHash {
				return nil, fmt.Errorf("block %d is not the child of the one before it", number)
			}
			headers[number] = header
		}
	}
	return headers, nil
}

// undoReorg goes back to the highest stored block that is still on the chain.
func (x *indexer) undoReorg(head uint64) (undone bool, err error) {
	if bug == ignoresReorgs {
		return false, nil
	}

	var orphans []uint64
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(x.Hashes))) {
		if number <= head {
			header, err := x.client.HeaderByNumber(ctx, new(big.Int).SetUint64(number))
			if err != nil {
				return false, err
			}
			if header.Hash() == x.Hashes[number] {
				break
			}
		}
		orphans = append(orphans, number)
	}
	if len(orphans) == 0 {
		return false, nil
	}

	x.Next = slices.Min(orphans)
	maps.DeleteFunc(x.Hashes, func(number uint64, _ common.Hash) bool { return number >= x.Next })
	if bug != overwritesOnly {
		x.Rows = slices.DeleteFunc(x.Rows, func(r row) bool { return r.Block >= x.Next })
	}
	x.save()
	return true, nil
}

func (x *indexer) logs(from, to uint64, headers map[uint64]*types.Header) ([]types.Log, error) {
	logs, err := x.client.FilterLogs(ctx, ethereum.FilterQuery{
		FromBlock: new(big.Int).SetUint64(from),
		ToBlock:   new(big.Int).SetUint64(to),
		Addresses: []common.Address{x.token},
		Topics:    [][]common.Hash{{transfer}},
	})
	if err == nil && bug != trustsLogs && len(logs) == 100 && from < to {
		err = errors.New("the list of logs may have been cut")
	}
	if err != nil {
		if bug != fixedWindow {
			x.window = max(1, x.window/2)
		}
		return nil, err
	}

	if bug == trustsLogs {
		return logs, nil
	}
	return x.verify(logs, headers)
}

// verify holds logs against their headers. Where a bloom suggests logs that are missing, the receipts decide.
func (x *indexer) verify(logs []types.Log, headers map[uint64]*types.Header) ([]types.Log, error) {
	hasLogs := map[uint64]bool{}
	for _, l := range logs {
		if !hasLogs[l.BlockNumber] && l.BlockHash != headers[l.BlockNumber].Hash() {
			return nil, fmt.Errorf("a log of block %d is from another fork", l.BlockNumber)
		}
		hasLogs[l.BlockNumber] = true
	}

	for number, header := range headers {
		if hasLogs[number] || !header.Bloom.Test(x.token[:]) || !header.Bloom.Test(transfer[:]) {
			continue
		}
		receipts, err := x.client.BlockReceipts(ctx, rpc.BlockNumberOrHashWithHash(header.Hash(), false))
		if err != nil {
			return nil, err
		}
		for _, receipt := range receipts {
			for _, l := range receipt.Logs {
				if l.Address == x.token && l.Topics[0] == transfer {
					logs = append(logs, *l)
				}
			}
		}
	}
	return logs, nil
}

func (x *indexer) store(to uint64, headers map[uint64]*types.Header, logs []types.Log) {
	first := len(x.Rows)
	for _, l := range logs {
		value := new(big.Int).SetBytes(l.Data)
		r := row{Block: l.BlockNumber, Index: uint64(l.Index), Value: value.String()}
		if bug == floatAmounts {
			rounded, _ := value.Float64()
			r.Value = strconv.FormatFloat(rounded, 'f', 0, 64)
		}

		samePlace := func(other row) bool { return other.Block == r.Block && other.Index == r.Index }
		switch {
		case bug == overwritesOnly:
			x.Rows = append(slices.DeleteFunc(x.Rows, samePlace), r)
		case bug == keepsDuplicates || !slices.ContainsFunc(x.Rows[first:], samePlace):
			x.Rows = append(x.Rows, r)
		}

		if bug == hashesFromLogs {
			x.Hashes[l.BlockNumber] = l.BlockHash
		}
		if bug == hoardsMemory {
			x.hoard = append(x.hoard, bytes.Repeat([]byte{1}, 200<<10))
		}
	}

	if bug != hashesFromLogs {
		for number, header := range headers {
			x.Hashes[number] = header.Hash()
		}
	}
	if bug == keepsTwelveHashes {
		maps.DeleteFunc(x.Hashes, func(number uint64, _ common.Hash) bool { return number+12 <= to })
	}

	x.Next = to + 1
	if bug == skipsWindowEdge {
		x.Next++
	}
	x.save()
}
