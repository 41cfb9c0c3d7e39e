package decode

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Events decodes logs into a nest's event tables. It is safe for concurrent use.
type Events struct {
	nest    *nest.Nest
	byTopic map[evm.Hash]*routes
}

// NewEvents compiles the decoders of a nest's events.
func NewEvents(n *nest.Nest, family Family) *Events {
	e := &Events{nest: n, byTopic: map[evm.Hash]*routes{}}
	for _, s := range n.Sources {
		for _, event := range s.Events {
			addRoute(e.byTopic, event.ID, newRoute(n, family, s, event))
		}
	}
	return e
}

// router finds the routes of logs in turn. Neighbours are often alike, which spares the lookups.
type router struct {
	byTopic map[evm.Hash]*routes
	last    *evm.Log
	matches []*route
}

// route returns the routes for a log's emitter and first topic. Their filters are still to be applied.
func (r *router) route(log *evm.Log) []*route {
	last := r.last
	r.last = log
	if last == nil || last.Block != log.Block || last.Address != log.Address || last.Topics[0] != log.Topics[0] {
		r.matches = r.byTopic[log.Topics[0]].matching(r.matches[:0], &log.Address, log.Block)
	}
	return r.matches
}

// Wanted filters logs, in place, down to those that belong in some table, be it only logs_raw.
func (e *Events) Wanted(logs []evm.Log) []evm.Log {
	router := router{byTopic: e.byTopic}
	return evm.KeepLogs(logs, func(log *evm.Log) bool {
		for _, r := range router.route(log) {
			if r.filters.Keeps(log) {
				return true
			}
		}
		return false
	})
}

// Decode appends the rows of logs, which are in chain order, to a batch.
func (e *Events) Decode(logs []evm.Log, batch *rows.Batch) Tally {
	var tally Tally
	router := router{byTopic: e.byTopic}
	for i := range logs {
		// Append grows large slices in many small steps. The first eighth of the logs shows what all will need.
		if i == len(logs)/8 && i > 64 && batch.Size() < MaxBatch/32 {
			batch.Reserve(9)
		}

		log := &logs[i]
		var outcome outcome
		for _, r := range router.route(log) {
			if !r.filters.Keeps(log) {
				continue
			}
			if tally.overflows(batch, len(log.Data)) {
				return tally
			}

			table := batch.Tables[r.table]
			if outcome.try(r, table, log.Topics[:log.NumTopics], log.Data) {
				e.addPosition(table, log)
			}
		}

		if reason := outcome.finish(&tally); reason != nil {
			e.addRaw(batch.Tables[e.nest.TableIndex(e.nest.LogsRaw)], log, reason)
		}
	}
	return tally
}

// addPosition fills the columns that every table of logs starts with, and returns the rest.
func (e *Events) addPosition(table *rows.Table, log *evm.Log) []rows.Column {
	c := addBlockPosition(table, e.nest.Timestamps, log.Block, &log.BlockHash, log.Time)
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

func (e *Events) addRaw(table *rows.Table, log *evm.Log, reason error) {
	topics := []byte{'['}
	for i, topic := range log.Topics[:log.NumTopics] {
		if i > 0 {
			topics = append(topics, ',')
		}
		topics = append(topics, '"')
		topics = rows.AppendHex(topics, topic[:])
		topics = append(topics, '"')
	}
	topics = append(topics, ']')

	c := e.addPosition(table, log)
	c[0].AddText(topics)
	c[1].AddHex(log.Data)
	c[2].AddString(reason.Error())
}
