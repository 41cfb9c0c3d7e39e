package ingest

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/spare"
)

// maxForkRetries bounds how often a window whose answers disagree is asked for again.
const maxForkRetries = 10

// fetcher turns windows of blocks into batches of rows.
type fetcher struct {
	loop   *loop.Loop
	client *rpc.Client
	// state answers contract calls. It may be client.
	state     *rpc.Client
	documents *ipfs.Client
	nest      *nest.Nest
	settings  Settings
	family    decode.Family
	report    func(Progress)
	log       *slog.Logger
	// depth, if set, is how deep blocks are final. tagged says that the finalized tag has been answered.
	depth  *uint64
	tagged bool
	// following says that the loop goes on after a failure, and atTip that blocks are being asked for by their hashes.
	following, atTip bool
	prover

	interests []interest
	events    *decode.Events
	bodies    *decode.Blocks
	batches   spare.List[*rows.Batch]
	// elements keeps the tables of documents' rows, which are large and fill only some batches.
	elements map[*rows.Schema]spare.List[*rows.Table]
}

// decoded is a window's rows, with what was irregular about them.
type decoded struct {
	batch    *rows.Batch
	evidence *evidence
	Oddities
}

// Oddities counts what was irregular in the chain's data and was dealt with.
type Oddities struct {
	Raw            int `json:"kept_raw"`
	DirtyAddresses int `json:"dirty_addresses"`
	Duplicates     int `json:"duplicate_logs"`
}

func (o *Oddities) add(more Oddities) {
	o.Raw += more.Raw
	o.DirtyAddresses += more.DirtyAddresses
	o.Duplicates += more.Duplicates
}

func (d *Dataset) newFetcher(l *loop.Loop, world env.World, settings Settings, report func(Progress)) (*fetcher, error) {
	f := &fetcher{
		loop: l, nest: d.nest, settings: settings, family: d.family, report: report, log: world.Log, depth: d.nest.Finality, interests: eventInterests(d.nest),
		events: decode.NewEvents(d.nest, d.family), bodies: decode.NewBlocks(d.nest, d.family), batches: make(spare.List[*rows.Batch], 12),
	}
	if settings.Prove {
		f.findings = &Findings{Recorded: map[string]uint64{}}
	}
	f.elements = map[*rows.Schema]spare.List[*rows.Table]{}
	for _, derived := range d.nest.Derived {
		if derived.Document != nil && derived.Document.Rows != nil {
			f.elements[derived.Document.Rows] = make(spare.List[*rows.Table], 8)
		}
	}
	var err error
	f.client, f.state, f.documents, err = settings.Clients(l, world, d.nest)
	return f, err
}

func newScan[T any](f *fetcher) *scan[T] {
	s := &scan[T]{prover: &f.prover, orderly: f.following, loop: f.loop, ahead: 1, target: f.client.TargetSize()}
	s.limit = func() uint64 { return min(f.settings.Window, f.client.Span()) }
	if f.settings.Path == Pipelined && !f.atTip {
		s.ahead = f.settings.Concurrency
	}
	return s
}

// forkError means that answers which are each well formed cannot all be true.
type forkError struct {
	error
	sources []rpc.Source
}

func (f *fetcher) stats() rpc.Stats {
	stats := f.client.Stats
	if f.state != f.client {
		stats.Add(f.state.Stats)
	}
	if f.documents.Tries > 0 {
		stats.Count("ipfs", rpc.Traffic{Requests: f.documents.Tries, Bytes: f.documents.Bytes})
	}
	return stats
}

func (f *fetcher) window(from, to uint64) (decoded, int, error) {
	var a assembly
	if err := f.untilAgreed(from, to, func() error { a = assembly{fetcher: f, from: from, to: to}; return a.run() }); err != nil {
		return decoded{}, 0, err
	}
	return a.decoded, max(a.bytes, a.batch.Size()), nil
}

// untilAgreed repeats a try at a window while its answers contradict each other.
func (f *fetcher) untilAgreed(from, to uint64, attempt func() error) error {
	for try := 0; ; try++ {
		err := attempt()
		fork, forked := errors.AsType[*forkError](err)
		switch {
		case errors.Is(err, rpc.ErrOverBudget) && from == to:
			return fmt.Errorf("block %d gives more than the limit of %d MiB; narrow the nest", from, blockBudget>>20)
		case errors.Is(err, rpc.ErrOverBudget):
			return &rpc.NarrowError{To: from + (to-from)/4}
		case !forked:
			return f.explainProof(err)
		case f.strict && from == to:
			return proof.Wrong(from, "%v", err)
		}
		f.client.Distrust(fork.sources, fork.Error())
		switch {
		case f.atTip && try > 0:
			return fmt.Errorf("%w: %w", rpc.ErrUnsettled, fork.error)
		case try == maxForkRetries:
			return fmt.Errorf("%w; %w about a block that should be final: use another endpoint, or a deeper finality", fork.error, rpc.ErrUnsettled)
		case from < to && try > 0:
			return &rpc.NarrowError{To: from + (to-from)/2}
		}
		f.loop.Sleep(min(100*time.Millisecond<<try, 5*time.Second))
	}
}

func (f *fetcher) newBatch(from, to uint64) *rows.Batch {
	batch := f.batches.Get()
	if batch != nil {
		batch.Reset()
	} else {
		batch = rows.NewBatch(f.nest.Tables)
	}
	batch.From, batch.To = from, to
	return batch
}

// recycle takes back a batch that has been stored.
func (f *fetcher) recycle(batch *rows.Batch) {
	for i, table := range batch.Tables {
		if spares := f.elements[table.Schema]; spares != nil && table.Len() > 0 {
			if batch.Tables[i] = rows.NewTable(table.Schema); table.Size(0, table.Len()) < 8<<20 {
				spares.Put(table)
			}
		}
	}
	f.batches.Put(batch)
}

// undatedBlocks returns the blocks whose logs do not all carry the same time.
// One log's time would do for the rows, but a replay may be served the others.
func undatedBlocks(logs []evm.Log) (undated []uint64) {
	for block := range evm.ByBlock(logs) {
		for i := range block {
			if block[i].Time == 0 || block[i].Time != block[0].Time {
				undated = append(undated, block[0].Block)
				break
			}
		}
	}
	return undated
}

// applyHeaders dates the logs of the headers' blocks. Both lists are in order.
func applyHeaders(logs []evm.Log, headers []evm.Block) error {
	for i := 0; i < len(logs) && len(headers) > 0; {
		switch log, h := &logs[i], &headers[0]; {
		case h.Number < log.Block:
			headers = headers[1:]
			continue
		case h.Number > log.Block:
		case h.Hash != log.BlockHash:
			return fmt.Errorf("the logs of block %d are from %s, but its header is %s", h.Number, log.BlockHash, h.Hash)
		default:
			log.Time = h.Time
		}
		i++
	}
	return nil
}
