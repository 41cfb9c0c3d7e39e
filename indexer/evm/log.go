// Package evm holds chain data in the form that passes from fetching to
// decoding. It keeps only the fields that rows need, so any EVM chain fits.
package evm

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sort"

	"github.com/ethereum/go-ethereum/common"
)

type (
	Address = common.Address
	Hash    = common.Hash
)

// Log is one event log.
type Log struct {
	Data      []byte
	Block     uint64
	Time      uint64 // zero until known
	TxIndex   uint64
	Index     uint64
	BlockHash Hash
	TxHash    Hash // zero for a log with no transaction
	Topics    [4]Hash
	Address   Address
	NumTopics uint8
	NoTxIndex bool
}

// compareLogs is chain order. Content breaks ties, because some chains repeat
// indexes and the order must not depend on who answered.
func compareLogs(a, b *Log) int {
	switch {
	case a.Block != b.Block:
		return cmp.Compare(a.Block, b.Block)
	case a.TxIndex != b.TxIndex:
		return cmp.Compare(a.TxIndex, b.TxIndex)
	case a.Index != b.Index:
		return cmp.Compare(a.Index, b.Index)
	}
	return cmp.Or(
		a.BlockHash.Cmp(b.BlockHash),
		a.TxHash.Cmp(b.TxHash),
		a.Address.Cmp(b.Address),
		slices.CompareFunc(a.Topics[:a.NumTopics], b.Topics[:b.NumTopics], Hash.Cmp),
		bytes.Compare(a.Data, b.Data),
	)
}

// Equal reports whether two logs give the same rows. An unknown time agrees with any time.
func (l *Log) Equal(other *Log) bool {
	sameTime := l.Time == other.Time || l.Time == 0 || other.Time == 0
	return sameTime && l.NoTxIndex == other.NoTxIndex && compareLogs(l, other) == 0
}

// SortLogs puts logs in chain order, in place, and drops exact copies.
func SortLogs(logs []Log) []Log {
	for i := 1; i < len(logs); i++ {
		if compareLogs(&logs[i-1], &logs[i]) >= 0 {
			slices.SortFunc(logs, func(a, b Log) int { return compareLogs(&a, &b) })
			return slices.CompactFunc(logs, func(a, b Log) bool { return compareLogs(&a, &b) == 0 })
		}
	}
	return logs
}

// MergeLogs appends sorted lists to dst in chain order, dropping exact copies.
// If copies disagree about the time, it is left unknown.
func MergeLogs(dst []Log, lists [][]Log) []Log {
	// The lists that still have logs are kept in the order of their first logs.
	lists = slices.DeleteFunc(lists, func(list []Log) bool { return len(list) == 0 })
	slices.SortFunc(lists, func(a, b []Log) int { return compareLogs(&a[0], &b[0]) })

	for len(lists) > 0 {
		next := &lists[0][0]
		lists = dropFirstLog(lists)

		last := len(dst) - 1
		switch {
		case last < 0 || compareLogs(&dst[last], next) != 0:
			dst = append(dst, *next)
		case dst[last].Time != next.Time:
			dst[last].Time = 0
		}
	}
	return dst
}

// dropFirstLog takes the first log off the first list, and moves the rest of that list to its place among the others.
func dropFirstLog(lists [][]Log) [][]Log {
	rest, others := lists[0][1:], lists[1:]
	if len(rest) == 0 {
		return others
	}

	place := sort.Search(len(others), func(i int) bool { return compareLogs(&rest[0], &others[i][0]) <= 0 })
	copy(lists, others[:place])
	lists[place] = rest
	return lists
}

// KeepLogs filters logs in place.
func KeepLogs(logs []Log, keep func(*Log) bool) []Log {
	kept := 0
	for i := range logs {
		if !keep(&logs[i]) {
			continue
		}
		if kept != i {
			logs[kept] = logs[i]
		}
		kept++
	}
	return logs[:kept]
}

// ByBlock yields the logs of each block in turn. The logs must be sorted.
func ByBlock(logs []Log) iter.Seq[[]Log] {
	return func(yield func([]Log) bool) {
		for start := 0; start < len(logs); {
			end := start + 1
			for end < len(logs) && logs[end].Block == logs[start].Block {
				end++
			}

			if !yield(logs[start:end]) {
				return
			}
			start = end
		}
	}
}

// LogsBetween returns the part of sorted logs that is in the blocks from to to.
func LogsBetween(logs []Log, from, to uint64) []Log {
	start := sort.Search(len(logs), func(i int) bool { return logs[i].Block >= from })
	end := sort.Search(len(logs), func(i int) bool { return logs[i].Block > to })
	return logs[start:end]
}

// CheckOneFork fails unless sorted logs give each block a single hash.
func CheckOneFork(logs []Log) error {
	for i := 1; i < len(logs); i++ {
		a, b := &logs[i-1], &logs[i]
		if a.Block == b.Block && a.BlockHash != b.BlockHash {
			return fmt.Errorf("the logs of block %d come from two forks, %s and %s", a.Block, a.BlockHash, b.BlockHash)
		}
	}
	return nil
}
