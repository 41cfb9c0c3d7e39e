package bench_test

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// listedPairs records a nest that lists some pairs by address, with the same number of swaps spread over them.
// It returns a function that replays the tape, and gives the rows for each second of CPU time.
func listedPairs(b *testing.B, pairs uint64) (rate func() float64) {
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.Uniswap, Blocks: 2000, Events: 60_000, Pairs: pairs, Sparse: true})
	var addresses []common.Address
	for n := range pairs {
		addresses = append(addresses, chain.Pair(n))
	}

	files := chain.Nest("")
	files["nest.toml"] = fmt.Sprintf("[nest]\nname = 'pairs'\nchain = 'synthetic'\nchain_id = %d\n"+
		"[[contracts]]\nalias = 'pair'\nabi = 'abis/pair.json'\nstart_block = 1\naddress = %s", chain.ID(), sim.AddressList(addresses))
	n := Must(nest.Load(files))(b)
	_, path := fixture.Backfill(b, fixture.Run{Nest: n, Node: sim.Node{Chain: chain}})

	return func() float64 {
		var result indexer.Result
		spent := CPUTime(b, func() {
			tape := Must(tapes.Open(path))(b)
			defer tape.Close()
			options := replay.Options{Tape: tape, Nest: n, Data: "/data", FS: vfs.NewMem(), Settings: indexer.DefaultSettings()}
			result = Must(replay.Backfill(b.Context(), options))(b)
		})
		return float64(result.Rows) / spent.Seconds()
	}
}

// BenchmarkAddressList replays a contract of 5,000 addresses, and one of a single address.
func BenchmarkAddressList(b *testing.B) {
	one := listedPairs(b, 1)
	many := listedPairs(b, 5000)

	rounds(b, func(f figures) {
		rateOfOne := one()
		rateOfMany := many()
		f.add("one-rows/cpu-s", rateOfOne)
		f.add("5000-rows/cpu-s", rateOfMany)
		f.add("5000/one", rateOfMany/rateOfOne)
	})
}
