// Package evm holds chain data in the form that passes from fetching to
// decoding. It keeps only the fields that rows need, so any EVM chain fits.
package evm

import (
	"bytes"
	"cmp"
	"slices"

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

// Equal reports whether two logs give the same rows. A time that is not known differs from none.
func (l *Log) Equal(other *Log) bool {
	return compareLogs(l, other) == 0 && l.NoTxIndex == other.NoTxIndex && (l.Time == other.Time || l.Time == 0 || other.Time == 0)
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
// Copies that disagree about the time leave it unknown.
func MergeLogs(dst []Log, lists [][]Log) []Log {
	for {
		first := -1
		for i, list := range lists {
			if len(list) > 0 && (first < 0 || compareLogs(&list[0], &lists[first][0]) < 0) {
				first = i
			}
		}
		if first < 0 {
			return dst
		}
		if next := &lists[first][0]; len(dst) == 0 || compareLogs(&dst[len(dst)-1], next) != 0 {
			dst = append(dst, *next)
		} else if dst[len(dst)-1].Time != next.Time {
			dst[len(dst)-1].Time = 0
		}
		lists[first] = lists[first][1:]
	}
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

// ByBlock yields each block's run of the sorted logs.
func ByBlock(logs []Log) func(yield func([]Log) bool) {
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
