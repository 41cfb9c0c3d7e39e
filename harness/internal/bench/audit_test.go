package bench_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/trie"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

func provenTape(t Failer, blocks int) string {
	return made(t, fmt.Sprint("proven", blocks, ".tape"), fmt.Sprintf("sim tape %% --prove --blocks %d --events %d", blocks, 100*blocks))
}

// gethSeconds is how long go-ethereum takes, on one core, to parse a tape's full blocks and receipts from memory and derive their roots.
func gethSeconds(b *testing.B, path string) (seconds float64, last string) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	tape, roots := Must(tapes.Open(path))(b), map[string]int{}
	defer tape.Close()
	for e, err := range tape.Entries() {
		if Check(b, err); e.Exchange == nil {
			continue
		}
		body, started := Must(tape.Body(e))(b), time.Now()
		calls := e.Calls()
		for _, answer := range e.Exchange.Answers {
			switch call := calls[answer.Call]; {
			case answer.Kind == tapes.Receipts:
				var receipts types.Receipts
				Check(b, json.Unmarshal(body[answer.Start:answer.End], &receipts))
				roots[types.DeriveSha(receipts, trie.NewStackTrie(nil)).Hex()]--
			case answer.Kind == tapes.Block && string(call.Params[len(call.Params)-5:]) == "true]":
				var header types.Header
				var block struct{ Transactions types.Transactions }
				Check(b, json.Unmarshal(body[answer.Start:answer.End], &header))
				Check(b, json.Unmarshal(body[answer.Start:answer.End], &block))
				if roots[header.ReceiptHash.Hex()]++; types.DeriveSha(block.Transactions, trie.NewStackTrie(nil)) != header.TxHash {
					b.Fatal("wrong root")
				} else if hash := header.Hash(); header.Number.Uint64() == tape.Range().To {
					last = hash.Hex()
				}
			}
		}
		seconds += time.Since(started).Seconds()
	}
	for root, unmatched := range roots {
		if unmatched != 0 {
			b.Fatal("no receipts give ", root)
		}
	}
	return seconds, last
}

// BenchmarkAudit audits 500 blocks of 100 transactions, and ten times as many.
func BenchmarkAudit(b *testing.B) {
	usual, tenfold := provenTape(b, 500), provenTape(b, 5000)
	_, tenfoldLast := gethSeconds(b, tenfold)
	large := run(b, "audit", tenfold, "--trust", tenfoldLast)
	rounds(b, func(f figures) {
		geth, last := gethSeconds(b, usual)
		s := run(b, "audit", usual, "--trust", last)
		f.add("x-geth-time", s.Wall.Seconds()/geth)
		f.add("geth-s", geth)
		f.add("cores", s.CPU.Seconds()/s.Wall.Seconds())
		f.add("peak-MB", megabytes(s))
		f.add("peak-MB-tenfold", megabytes(large))
	})
}

// BenchmarkProofCost compares a recording with and without evidence, where every block has a match.
func BenchmarkProofCost(b *testing.B) {
	plain, proven := Must(Must(tapes.Open(made(b, "unproven500.tape", "sim tape % --blocks 500 --events 50_000")))(b).Info())(b), Must(Must(tapes.Open(provenTape(b, 500)))(b).Info())(b)
	rounds(b, func(f figures) {
		for name, info := range map[string]tapes.Info{"plain": plain, "proven": proven} {
			f.add(name+"-requests", float64(info.Exchanges))
			f.add(name+"-wire-MB", float64(info.WireBytes)/1e6)
			f.add(name+"-tape-MB", float64(info.Bytes)/1e6)
		}
	})
}
