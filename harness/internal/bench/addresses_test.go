package bench_test

import (
	"fmt"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// listedPairs returns the tape of a nest that lists some pairs by address, with the same number of swaps spread over them.
func listedPairs(b *testing.B, pairs uint64) string {
	const blocks, swaps = 5000, 250_000
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.Uniswap, Blocks: blocks, Events: swaps, Pairs: pairs, Sparse: true})
	var addresses []common.Address
	for n := range pairs {
		addresses = append(addresses, chain.Pair(n))
	}

	files := chain.Nest("")
	files["nest.toml"] = fmt.Sprintf("[nest]\nname = 'pairs'\nchain = 'synthetic'\nchain_id = %d\n"+
		"[[contracts]]\nalias = 'pair'\nabi = 'abis/pair.json'\nstart_block = 1\naddress = %s", chain.ID(), sim.AddressList(addresses))
	dir := b.TempDir()
	Check(b, files.WriteTo(dir))

	command := fmt.Sprintf("sim tape %% --dir %s --sparse --seed 1 --workload uniswap --blocks %d --events %d --pairs %d", dir, blocks, swaps, pairs)
	return made(b, fmt.Sprint(pairs, "-listed.tape"), command)
}

// BenchmarkAddressList replays a contract of 5,000 addresses, in turn with one of a single address.
func BenchmarkAddressList(b *testing.B) {
	one := listedPairs(b, 1)
	many := listedPairs(b, 5000)

	rounds(b, func(f figures) {
		ofOne := replayed(b, one)
		ofMany := replayed(b, many)
		f.add("x-one", ofMany.EventsPerSecond()/ofOne.EventsPerSecond())
		f.add("x-one-cpu", float64(ofMany.Rows)/ofMany.CPU.Seconds()/(float64(ofOne.Rows)/ofOne.CPU.Seconds()))
		f.add("peak-MB", megabytes(ofMany))
	})
}
