package rpc

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// logCap watches for an endpoint that cuts its lists of logs short in silence.
//
// An answer with a suspiciously round count is never used: its range is asked
// for again in parts. If those hold logs that it lacked, the cap is proven.
type logCap struct {
	most   int // the longest list seen
	proven int
	doubts []doubt
}

type doubt struct {
	filter Filter
	count  int
	// last is the highest block in the answer, and inLast its logs there.
	last   uint64
	inLast int
}

const maxDoubts = 32

// suspicious reports whether a list of n logs may have been cut short.
func (c logCap) suspicious(n int) bool {
	if n == 100 || n == 1000 || n == 10_000 || n == c.proven && n > 0 {
		return true // a balancer may have backends with and without the cap
	}
	leading := n
	for leading > 0 && leading%10 == 0 {
		leading /= 10
	}
	round := n%50 == 0 && leading < 100 || n >= 128 && n&(n-1) == 0
	return n > 0 && n >= c.most && round
}

// observe takes in an answer, and reports whether it has just proven a cap.
func (c *logCap) observe(f Filter, logs []evm.Log, count int, doubted bool) (proven bool) {
	c.most = max(c.most, count)
	c.doubts = slices.DeleteFunc(c.doubts, func(d doubt) bool {
		if !d.refutedBy(f, logs) {
			return false
		}
		proven, c.proven = proven || c.proven != d.count, d.count
		return true
	})
	if doubted && len(logs) > 0 {
		d := doubt{filter: f, count: count, last: logs[len(logs)-1].Block}
		for i := len(logs) - 1; i >= 0 && logs[i].Block == d.last; i-- {
			d.inLast++
		}
		c.doubts = append(c.doubts[max(0, len(c.doubts)+1-maxDoubts):], d)
	}
	return proven
}

func (d doubt) refutedBy(f Filter, logs []evm.Log) bool {
	if f.To < d.last || f.From > d.filter.To {
		return false
	}
	inLast := 0
	for i := range logs {
		log := &logs[i]
		if log.Block < d.last || log.Block > d.filter.To || !d.filter.matches(log) {
			continue
		}
		if inLast++; log.Block > d.last || inLast > d.inLast {
			return true
		}
	}
	return false
}
