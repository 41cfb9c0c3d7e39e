package decode

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Events decodes logs into a nest's event tables. It is safe for concurrent use.
type Events struct {
	nest   *nest.Nest
	routes map[evm.Hash]*routes
}

// NewEvents compiles the decoders of a nest's events.
func NewEvents(n *nest.Nest, family Family) *Events {
	e := &Events{nest: n, routes: map[evm.Hash]*routes{}}
	for _, s := range n.Sources {
		for _, event := range s.Events {
			if e.routes[event.ID] == nil {
				e.routes[event.ID] = &routes{}
			}
			e.routes[event.ID].add(newRoute(n, family, s, event))
		}
	}
	return e
}

// router finds the tables of logs in turn. Neighbours are often alike, which spares the lookups.
type router struct {
	*Events
	last    *evm.Log
	matches []*route
}

func (r *router) route(log *evm.Log) []*route {
	if last := r.last; last == nil || last.Block != log.Block || last.Address != log.Address || last.Topics[0] != log.Topics[0] {
		r.matches = r.routes[log.Topics[0]].matching(r.matches[:0], &log.Address, log.Block)
	}
	r.last = log
	return r.matches
}

// Wanted filters logs, in place, down to those that belong in some table, be it only logs_raw.
func (e *Events) Wanted(logs []evm.Log) []evm.Log {
	r := router{Events: e}
	return evm.KeepLogs(logs, func(log *evm.Log) bool { return len(r.route(log)) > 0 })
}

// Tally counts what was irregular in the decoded data.
type Tally struct {
	Raw            int
	DirtyAddresses int
	// TooLarge says that decoding stopped, because the batch had passed MaxBatch.
	TooLarge bool

	unmeasured int
}

// MaxBatch bounds the rows of a window, which many tables and offsets that repeat could multiply without end.
const MaxBatch = 256 << 20

// overflows notes an input that is about to be decoded, and now and then measures the batch.
func (t *Tally) overflows(batch *rows.Batch, input int) bool {
	if t.unmeasured += input + 64; t.unmeasured > 1<<20 {
		t.unmeasured, t.TooLarge = 0, batch.Size() > MaxBatch
	}
	return t.TooLarge
}

// Decode appends the rows of logs, which are in chain order, to a batch.
func (e *Events) Decode(logs []evm.Log, batch *rows.Batch) (tally Tally) {
	router := router{Events: e}
	for i := range logs {
		if i == len(logs)/8 && i > 64 && batch.Size() < MaxBatch/32 {
			batch.Reserve(9) // append grows large slices in many small steps
		}
		log := &logs[i]
		var outcome outcome
		for _, r := range router.route(log) {
			table := batch.Tables[r.table]
			if tally.overflows(batch, len(log.Data)) {
				return tally
			} else if outcome.try(r, table, log.Topics[:log.NumTopics], log.Data) {
				e.position(table, log)
			}
		}
		if reason := outcome.finish(&tally); reason != nil {
			e.raw(batch.Tables[e.nest.TableIndex(e.nest.LogsRaw)], log, reason)
		}
	}
	return tally
}

// position fills the columns that every log table starts with, and returns the rest.
func (e *Events) position(table *rows.Table, log *evm.Log) []rows.Column {
	c := blockPosition(table, e.nest.Timestamps, log.Block, &log.BlockHash, log.Time)
	if log.TxHash == (evm.Hash{}) {
		c[0].AddNull()
	} else {
		c[0].AddHex(log.TxHash[:])
	}
	if log.NoTxIndex {
		c[1].AddNull()
	} else {
		c[1].AddWord(log.TxIndex)
	}
	c[2].AddWord(log.Index)
	c[3].AddHex(log.Address[:])
	return c[4:]
}

// blockPosition fills the columns that every table starts with, and returns the rest.
func blockPosition(table *rows.Table, timestamps bool, number uint64, hash *evm.Hash, time uint64) []rows.Column {
	c := table.Columns
	if n := table.Len(); n > 0 && c[0].Words[n-1] == number {
		c[1].AddText(c[1].Text(n - 1))
	} else {
		c[1].AddHex(hash[:])
	}
	c[0].AddWord(number)
	if !timestamps {
		return c[2:]
	}
	c[2].AddWord(time)
	return c[3:]
}

func (e *Events) raw(table *rows.Table, log *evm.Log, reason error) {
	c := e.position(table, log)
	topics := []byte{'['}
	for i, topic := range log.Topics[:log.NumTopics] {
		if i > 0 {
			topics = append(topics, ',')
		}
		topics = append(rows.AppendHex(append(topics, '"'), topic[:]), '"')
	}
	c[0].AddText(append(topics, ']'))
	c[1].AddHex(log.Data)
	c[2].AddString(reason.Error())
}
