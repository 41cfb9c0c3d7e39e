package fetch

import (
	"cmp"
	"context"
	"encoding/binary"
	"hash/fnv"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/source"
)

// Mark is what a follower remembers of a block that can still change, to tell later whether its rows are right.
type Mark struct {
	evm.Link
	// Logs is a checksum of the block's logs that give rows. It is zero if there are none.
	Logs uint64
}

// marksOf returns a mark for each block that has logs or whose header is in hand, in order.
func marksOf(logs []evm.Log, headers []evm.Block) []Mark {
	var marks []Mark
	for inBlock := range evm.ByBlock(logs) {
		link := evm.Link{Number: inBlock[0].Block, Hash: inBlock[0].BlockHash}
		marks = append(marks, Mark{Link: link, Logs: checksum(inBlock)})
	}
	return WithHeaders(marks, headers)
}

// WithHeaders adds to sorted marks one for each header whose block has none.
func WithHeaders(marks []Mark, headers []evm.Block) []Mark {
	for i := range headers {
		marks = append(marks, Mark{Link: headers[i].Link()})
	}

	slices.SortStableFunc(marks, func(a, b Mark) int { return cmp.Compare(a.Number, b.Number) })
	return slices.CompactFunc(marks, func(a, b Mark) bool { return a.Number == b.Number })
}

func checksum(logs []evm.Log) uint64 {
	sum := fnv.New64a()
	for i := range logs {
		log := &logs[i]
		sum.Write(binary.BigEndian.AppendUint64(nil, log.Index))
		sum.Write(log.TxHash[:])
		sum.Write(log.Address[:])
		for _, topic := range log.Topics[:log.NumTopics] {
			sum.Write(topic[:])
		}
		sum.Write(log.Data)
	}
	return sum.Sum64() | 1
}

// AtHead says that the blocks being fetched can still change, until release is called.
// With pinned blocks, only those are fetched, each by its hash. Without, ranges are fetched by number.
func (f *Fetcher) AtHead(pinned []evm.Block) (release func()) {
	f.atHead = true
	f.pinned = len(pinned) > 0
	if f.Findings != nil {
		f.Findings.Last = nil // The block at that height may have another hash now.
	}

	var releases []func()
	for _, client := range f.Clients.Pools() {
		releases = append(releases, client.AtHead(pinned))
	}
	return func() {
		for _, releaseClient := range releases {
			releaseClient()
		}
		f.atHead = false
		f.pinned = false
	}
}

// FirstChanged asks again for the logs, children and headers from which the rows of the blocks
// from to to were made. It returns the first block in which they are not as the marks say, or nil.
func (f *Fetcher) FirstChanged(from, to uint64, marks []Mark) (*uint64, error) {
	changed, err := f.firstChangedChild(from, to)
	if err != nil || changed != nil {
		return changed, err
	}

	s := newScan[[]Mark](f, true)
	s.fetch = f.survey
	next := from
	s.deliver = func(through uint64, fresh []Mark) error {
		if changed == nil {
			changed = firstDifference(marksBetween(marks, next, through), fresh)
		}
		next = through + 1
		return nil
	}
	err = s.run(from, to)
	return changed, err
}

// survey returns the marks of a window, without making its rows.
func (f *Fetcher) survey(from, to uint64) ([]Mark, int, error) {
	var a *assembly
	err := f.untilAgreed(from, to, func() error {
		a = f.newAssembly(from, to)
		a.surveying = true
		if err := a.fetchLogs(); err != nil {
			return err
		}
		// Blocks that are all read were linked by their hashes, which need no second look.
		return a.fetchBlocks(source.Nothing)
	})
	if err != nil {
		return nil, 0, err
	}

	f.loop.Offload(func(context.Context) {
		a.marks = marksOf(a.window.Logs, a.window.Blocks)
		a.logs.Release()
	})
	return a.marks, a.bytes, nil
}

func marksBetween(marks []Mark, from, to uint64) []Mark {
	start, _ := SearchMarks(marks, from)
	end, _ := SearchMarks(marks, to+1)
	return marks[start:end]
}

// SearchMarks returns the position of a block's mark in a sorted list, or where it would be.
func SearchMarks(marks []Mark, number uint64) (int, bool) {
	return slices.BinarySearchFunc(marks, number, func(m Mark, number uint64) int { return cmp.Compare(m.Number, number) })
}

// firstDifference returns the first block in which the fresh marks differ from the held ones, or nil.
// A held mark without logs need not be among the fresh ones, since a survey fetches few headers.
func firstDifference(held, fresh []Mark) *uint64 {
	var differing []uint64
	for _, mark := range fresh {
		if i, found := SearchMarks(held, mark.Number); !found || held[i] != mark {
			differing = append(differing, mark.Number)
		}
	}
	for _, mark := range held {
		if _, found := SearchMarks(fresh, mark.Number); !found && mark.Logs != 0 {
			differing = append(differing, mark.Number)
		}
	}

	if len(differing) == 0 {
		return nil
	}
	return new(slices.Min(differing))
}

// firstChangedChild searches some blocks again, and returns the first that announces other children than the family has.
func (f *Fetcher) firstChangedChild(from, to uint64) (*uint64, error) {
	fresh := map[*nest.Source]*decode.Children{}
	for template := range f.options.Family {
		fresh[template] = &decode.Children{}
	}
	for _, contract := range watchOrder(f.nest) {
		found, err := f.search(contract, from, to, nil)
		if err != nil {
			return nil, err
		}

		// A child counts from its first announcement.
		for template, children := range found {
			isOlder := func(child decode.Child) bool {
				return from > 0 && f.options.Family.Has(template, &child.Address, from-1)
			}
			fresh[template].Add(slices.DeleteFunc(children, isOlder))
		}
	}

	var differing []uint64
	for template, known := range f.options.Family {
		held := known.Before(to + 1)[len(known.Before(from)):]
		found := fresh[template].Before(to + 1)
		for len(held) > 0 && len(found) > 0 && held[0] == found[0] {
			held, found = held[1:], found[1:]
		}

		for _, rest := range [][]decode.Child{held, found} {
			if len(rest) > 0 {
				differing = append(differing, rest[0].Block)
			}
		}
	}

	if len(differing) == 0 {
		return nil, nil
	}
	return new(slices.Min(differing)), nil
}
