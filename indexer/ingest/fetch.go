package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/spare"
)

// maxForkRetries bounds how often a window whose answers disagree is asked for again.
const maxForkRetries = 10

// fetcher turns windows of blocks into batches of rows.
type fetcher struct {
	loop     *loop.Loop
	client   *rpc.Client
	nest     *nest.Nest
	settings Settings
	family   decode.Family
	report   func(Progress)

	interests []interest
	events    *decode.Events
	batches   spare.List[*rows.Batch]
}

// decoded is a window's rows, with what was irregular about them.
type decoded struct {
	batch *rows.Batch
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

func newScan[T any](f *fetcher) *scan[T] {
	s := &scan[T]{loop: f.loop, ahead: 1, target: f.client.TargetSize()}
	s.limit = func() uint64 { return min(f.settings.Window, f.client.Span()) }
	if f.settings.Path == Pipelined {
		s.ahead = f.settings.Concurrency
	}
	return s
}

// forkError means that answers which are each well formed cannot all be true.
type forkError struct {
	error
	sources []rpc.Source
}

func (f *fetcher) window(from, to uint64) (decoded, int, error) {
	for try := 0; ; try++ {
		result, bytes, err := f.tryWindow(from, to)
		fork, ok := errors.AsType[*forkError](err)
		if !ok {
			return result, bytes, err
		}
		f.client.Distrust(fork.sources, fork.Error())
		if try == maxForkRetries {
			return decoded{}, 0, fmt.Errorf("%w; the endpoints keep disagreeing about a block that should be final: use another endpoint, or a deeper finality", err)
		}
		if from < to && try > 0 {
			return decoded{}, 0, &rpc.NarrowError{To: from + (to-from)/2}
		}
		f.loop.Sleep(min(100*time.Millisecond<<try, 5*time.Second))
	}
}

func (f *fetcher) tryWindow(from, to uint64) (decoded, int, error) {
	answer, err := f.client.AllLogs(filters(f.interests, f.family, from, to))
	if err != nil {
		return decoded{}, 0, err
	}
	var logs []evm.Log
	var undated []uint64
	if err := f.loop.Do(func() error {
		logs = evm.KeepLogs(answer.Logs, f.events.Wanted)
		if f.nest.Timestamps {
			undated = undatedBlocks(logs)
		}
		return rpc.OneFork(logs)
	}); err != nil {
		return decoded{}, 0, &forkError{err, answer.Sources}
	}
	headers, sources, err := f.client.Headers(undated)
	if err != nil {
		return decoded{}, 0, err
	}
	if err := applyHeaders(logs, headers); err != nil {
		return decoded{}, 0, &forkError{err, append(answer.Sources, sources...)}
	}
	result := decoded{batch: f.newBatch(from, to)}
	f.loop.Offload(func(context.Context) {
		tally := f.events.Decode(logs, result.batch)
		result.Oddities = Oddities{tally.Raw, tally.DirtyAddresses, answer.Duplicates}
		answer.Release()
		if f.settings.Path == Pipelined {
			result.batch.Leaves() // else the one writer would have to
		}
	})
	return result, max(answer.Bytes, result.batch.Size()), nil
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
func applyHeaders(logs []evm.Log, headers []evm.Header) error {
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
