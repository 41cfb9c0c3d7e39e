package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// maxForkRetries bounds how often a window whose answers disagree is asked for again.
const maxForkRetries = 10

const aboutFinal = "about a block that should be final: use another endpoint, or a deeper finality"

// forkError means that answers which are each well formed cannot all be true.
type forkError struct {
	cause   error
	origins []rpc.Origin
}

func (e *forkError) Error() string { return e.cause.Error() }

// window makes the rows of the blocks from to to. It also returns the bytes by which later windows are sized.
func (f *Fetcher) window(from, to uint64) (*Window, int, error) {
	var a *assembly
	err := f.untilAgreed(from, to, func() error {
		a = f.newAssembly(from, to)
		return a.run()
	})
	if err != nil {
		return nil, 0, err
	}
	return a.result(), max(a.bytes, a.window.Batch.Size()), nil
}

// untilAgreed repeats a try at a window while its answers contradict each other.
func (f *Fetcher) untilAgreed(from, to uint64, try func() error) error {
	for retries := 0; ; retries++ {
		err := try()
		if errors.Is(err, rpc.ErrContradicted) {
			err = &forkError{cause: err}
		}
		fork, forked := errors.AsType[*forkError](err)

		switch {
		case errors.Is(err, rpc.ErrOverBudget) && from == to:
			return fmt.Errorf("block %d gives more than the limit of %d MiB; narrow the nest", from, source.BlockBudget>>20)
		case errors.Is(err, rpc.ErrOverBudget):
			return &rpc.NarrowError{To: from + (to-from)/4}
		case !forked:
			return err
		case f.options.Strict && from == to:
			return proof.Wrong(from, "%v", err)
		}

		f.Clients.Chain.Withdraw(fork.origins, fork.Error())
		switch {
		case f.atHead && retries > 0:
			return fmt.Errorf("%w: %w", rpc.ErrUnsettled, fork.cause)
		case retries == maxForkRetries:
			return fmt.Errorf("%w; %w %s", fork.cause, rpc.ErrUnsettled, aboutFinal)
		case from < to && retries > 0:
			return &rpc.NarrowError{To: from + (to-from)/2}
		}
		f.loop.Sleep(min(100*time.Millisecond<<retries, 5*time.Second))
	}
}

// assembly is one try at making a window's rows.
type assembly struct {
	fetcher *Fetcher
	window  source.Window
	// surveying says that only the marks are wanted.
	surveying bool

	// kept is the stored rows that the window takes, if any.
	kept *rows.Batch

	logs     rpc.Logs
	evidence *evidence
	marks    []Mark
	// undated lists the blocks whose logs do not give their time.
	undated []uint64
	// origins is the answers that must agree on which fork the window is.
	origins []rpc.Origin
	bytes   int
}

func (f *Fetcher) newAssembly(from, to uint64) *assembly {
	return &assembly{
		fetcher: f,
		window: source.Window{
			From:     from,
			To:       to,
			Nest:     f.nest,
			Loop:     f.loop,
			State:    f.Clients.State,
			Gateways: f.Clients.Gateways,
		},
	}
}

func (a *assembly) run() error {
	if err := a.readKept(); err != nil {
		return err
	}
	if err := a.fetchLogs(); err != nil {
		return err
	}
	if err := a.fetchBlocks(a.fetcher.sources.EveryBlock()); err != nil {
		return err
	}
	if err := a.markEvents(); err != nil {
		return err
	}
	if err := a.fetchReceipts(); err != nil {
		return err
	}
	if err := a.fetchTraces(); err != nil {
		return err
	}
	return a.makeRows()
}

func (a *assembly) result() *Window {
	w := &Window{Batch: a.window.Batch, Counts: a.window.Counts, Marks: a.marks, evidence: a.evidence}

	// Copies let the other blocks be freed.
	if blocks := a.window.Blocks; a.fetcher.ReadsEveryBlock() && len(blocks) > 0 {
		first, last := blocks[0], blocks[len(blocks)-1]
		w.first = &evm.Block{Number: first.Number, Hash: first.Hash, Parent: first.Parent}
		w.last = &evm.Block{Number: last.Number, Hash: last.Hash}
	}
	return w
}

func (a *assembly) forked(err error) error {
	return &forkError{cause: err, origins: a.origins}
}

func (a *assembly) fetchLogs() (err error) {
	f, w := a.fetcher, &a.window
	a.logs, a.evidence, err = f.logs(f.rowLogs, w.From, w.To, true)
	if err != nil {
		return err
	}

	w.Logs = a.logs.Logs
	w.Counts.Duplicates = a.logs.Duplicates
	a.origins = a.logs.Origins
	a.bytes = a.logs.Bytes
	if err := a.addKeptLogs(); err != nil {
		return err
	}

	needsOnlyWanted := f.atHead || a.surveying || f.ReadsEveryBlock() || a.readsEventBodies() || len(f.sources.Headers(w.From, w.To)) > 0
	err = f.loop.Do(func() error {
		// Filters let through some logs that give no row, and decoding skips those.
		// They are dropped first only where they could cause a request or a failure, or enter a mark.
		if needsOnlyWanted || len(undatedBlocks(w.Logs)) > 0 || evm.CheckOneFork(w.Logs) != nil {
			w.Logs = f.sources.KeepLogs(w.Logs)
			a.undated = undatedBlocks(w.Logs)
			return evm.CheckOneFork(w.Logs)
		}
		return nil
	})
	if err != nil {
		return a.forked(err)
	}
	return nil
}

// logs returns the selected logs of a window and, if the run proves, their evidence.
// forRows says that they are not for a search for children.
func (f *Fetcher) logs(selection *source.Selection, from, to uint64, forRows bool) (rpc.Logs, *evidence, error) {
	filters := selection.Filters(from, to)
	if f.options.Settings.SaveCalls {
		filters = selection.JoinedFilters(f.nest, from, to)
	}

	if f.Findings == nil {
		logs, err := f.Clients.Chain.Logs(filters)
		return logs, nil, err
	}
	return f.provenLogs(selection, filters, from, to, forRows)
}

// wantedBlocks lists the blocks to fetch: all of the window, or those whose headers some row needs.
func (a *assembly) wantedBlocks(every source.Detail) []uint64 {
	f, w := a.fetcher, &a.window
	if every != source.Nothing {
		return numbersBetween(w.From, w.To)
	}

	numbers := f.sources.Headers(w.From, w.To)
	if f.nest.Timestamps {
		numbers = append(numbers, a.undated...)
	}
	// At the head, calls name their blocks by hash. A replay by number needs the headers to find them.
	if a.readsEventBodies() || f.atHead && !f.pinned && f.sources.ReadsState() {
		numbers = append(numbers, blocksWithLogs(w.Logs)...)
	}

	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func numbersBetween(from, to uint64) []uint64 {
	numbers := make([]uint64, 0, to-from+1)
	for number := from; number <= to; number++ {
		numbers = append(numbers, number)
	}
	return numbers
}

func (a *assembly) fetchBlocks(every source.Detail) error {
	w, chain := &a.window, a.fetcher.Clients.Chain
	if a.evidence != nil {
		w.Blocks = a.evidence.plainBlocks()
		return dateLogs(w.Logs, w.Blocks)
	}

	// Headers that only date logs take next to no room.
	givesRows := every != source.Nothing || a.readsEventBodies()
	budget := 0
	if givesRows {
		budget = w.Budget()
	}
	fetched, err := chain.Blocks(a.wantedBlocks(every), every == source.Body || a.readsEventBodies(), budget)
	if err != nil {
		return err
	}

	w.Blocks = fetched.Values
	a.origins = append(a.origins, fetched.Origins...)
	if givesRows {
		a.bytes += fetched.Bytes
	}

	for i := 1; i < len(w.Blocks); i++ {
		parent, child := &w.Blocks[i-1], &w.Blocks[i]
		if child.Number == parent.Number+1 && !child.IsChildOf(parent.Hash) {
			return a.forked(fmt.Errorf("block %d is not the child of block %d, %s", child.Number, parent.Number, parent.Hash))
		}
	}
	if err := dateLogs(w.Logs, w.Blocks); err != nil {
		return a.forked(err)
	}
	if a.fetcher.nest.Timestamps && len(a.undated) > 0 && len(undatedBlocks(w.Logs)) > 0 {
		return a.forked(fmt.Errorf("block %d has logs, but is a null round", undatedBlocks(w.Logs)[0]))
	}
	return chain.CheckBlooms(a.logs, w.Blocks)
}

// makeRows has each source add its rows.
func (a *assembly) makeRows() error {
	f, w := a.fetcher, &a.window
	w.Batch = f.newBatch(w.From, w.To)
	fetchesMore := slices.ContainsFunc(f.sources, func(s *source.Source) bool { return s.Fetch != nil })

	f.loop.Offload(func(context.Context) {
		if f.atHead {
			a.marks = marksOf(w.Logs, w.Blocks)
		}
		for _, s := range f.sources {
			if s.Decode != nil {
				s.Decode(w)
			}
		}
		a.takeKeptRows()

		a.logs.Release()
		w.Logs = nil
		if !fetchesMore {
			a.hashAhead()
		}
	})
	if w.TooLarge {
		return rpc.ErrOverBudget
	}
	if !fetchesMore {
		return nil
	}

	if f.atHead && !f.pinned {
		defer w.State.AtHead(w.Blocks)()
	}
	if a.evidence != nil && f.options.Settings.ProveCalls {
		w.CallProver = f.newCallProver(w, a.evidence, &a.bytes)
	}
	for _, s := range f.sources {
		if s.Fetch == nil {
			continue
		}
		if err := s.Fetch(w); err != nil {
			return err
		}
	}
	f.loop.Offload(func(context.Context) { a.hashAhead() })
	return nil
}

// hashAhead hashes the rows for the digest here, side by side with other windows, to spare the one writer.
func (a *assembly) hashAhead() {
	if a.fetcher.options.Settings.Path == Pipelined {
		a.window.Batch.Leaves()
	}
}

// undatedBlocks returns the blocks whose logs do not all carry the same time.
// One log's time would do for the rows, but a replay may be served the others.
func undatedBlocks(logs []evm.Log) []uint64 {
	var undated []uint64
	for inBlock := range evm.ByBlock(logs) {
		for i := range inBlock {
			if inBlock[i].Time == 0 || inBlock[i].Time != inBlock[0].Time {
				undated = append(undated, inBlock[0].Block)
				break
			}
		}
	}
	return undated
}

// dateLogs gives logs the times of their blocks' headers, where those are in hand. Both lists are in order.
func dateLogs(logs []evm.Log, headers []evm.Block) error {
	for i := range headers {
		header := &headers[i]
		inBlock := evm.LogsBetween(logs, header.Number, header.Number)

		for j := range inBlock {
			log := &inBlock[j]
			if log.BlockHash != header.Hash {
				return fmt.Errorf("the logs of block %d are from %s, but its header is %s", header.Number, log.BlockHash, header.Hash)
			}
			log.Time = header.Time
		}
	}
	return nil
}
