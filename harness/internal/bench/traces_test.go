package bench_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// repeatedBlock returns a chain of copies of one real block. Each has its own number and hash.
func repeatedBlock(t Failer, original *Block, count int) (blocks []*Block) {
	text := string(Must(json.Marshal(original))(t))
	hash := func(i int) string { return fmt.Sprintf("%s%08x", original.Hash[:58], i) }

	for i := range count {
		renumber := strings.NewReplacer(
			fmt.Sprintf(`"%#x"`, original.Number), fmt.Sprintf(`"%#x"`, original.Number+uint64(i)),
			original.Hash, hash(i+1),
			original.Parent, hash(i),
		)
		var b Block
		Check(t, json.Unmarshal([]byte(renumber.Replace(text)), &b))
		blocks = append(blocks, b.Index(t))
	}
	return blocks
}

// stockFrame is a frame of the callTracer, as a Go program would declare it.
type stockFrame struct {
	Type, Error   string
	From, To      common.Address
	Gas, GasUsed  hexutil.Uint64
	Value         *hexutil.Big
	Input, Output hexutil.Bytes
	Calls         []stockFrame
}

// stockParse is the CPU time in which encoding/json parses a block's answers into structs on one core.
func stockParse(t Failer, b *Block, withTraces, withReceipts bool) time.Duration {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	receiptList := Must(json.Marshal(b.Receipts))(t)

	const times = 20
	return CPUTime(t, func() {
		for range times {
			var block struct{ Transactions []*types.Transaction }
			Check(t, json.Unmarshal(b.Block, &block))
			if withTraces {
				Check(t, json.Unmarshal(b.CallTracer, new([]struct{ Result stockFrame })))
			}
			if withReceipts {
				Check(t, json.Unmarshal(receiptList, new([]*types.Receipt)))
			}
		}
	}) / times
}

// BenchmarkTracesAndReceipts replays copies of a mainnet block into sealed files, in turn with
// encoding/json parsing the same answers.
func BenchmarkTracesAndReceipts(b *testing.B) {
	blocks := repeatedBlock(b, ReadBlock(b, Corpus(b, "traces/mainnet-22244135.json.gz")[0]), QuickOrFull(200, 1000))
	node := &Node{ChainID: 1, Blocks: blocks}
	transport := Transport(func(r *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		node.ServeHTTP(recorder, r)
		return recorder.Result(), nil
	})

	for _, key := range []string{"traces", "receipts"} {
		files := nest.Bundle{"nest.toml": "nest = {name = \"n\", chain = \"mainnet\", chain_id = 1}\n[extract]\n" + key + " = true\n"}
		_, tape := fixture.Backfill(b, fixture.Run{Nest: Must(nest.Load(files))(b), Node: transport, From: &blocks[0].Number})

		debug.FreeOSMemory() // now, rather than beside the runs that follow

		b.Run(key, func(b *testing.B) {
			rounds(b, func(f figures) {
				sample := replayed(b, tape)
				wall := sample.Wall / time.Duration(len(blocks))
				cpu := sample.CPU / time.Duration(len(blocks))
				stock := stockParse(b, blocks[0], key == "traces", key == "receipts")

				f.add("µs/block", float64(wall.Microseconds()))
				f.add("stock-µs/block", float64(stock.Microseconds()))
				f.add("x-stock", float64(stock)/float64(wall))
				f.add("x-stock-cpu", float64(stock)/float64(cpu))
				f.add("peak-MB", megabytes(sample))
			})
		})
	}
}
