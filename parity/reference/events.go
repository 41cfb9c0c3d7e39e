package reference

import (
	"encoding/json"
	"slices"
)

func (p *plan) addEvents(b *blockRows, logs []*chainLog) error {
	logs = slices.DeleteFunc(logs, func(log *chainLog) bool { return len(p.eventsFor(b.number, log)) == 0 })
	if len(logs) == 0 {
		return nil
	}

	timestamp := agreedTimestamp(logs)
	if timestamp == nil && b.timestamps {
		header, err := b.header()
		if err != nil {
			return err
		}
		timestamp = header.Timestamp.value()
	}

	distinct := slices.CompactFunc(logs, func(x, y *chainLog) bool { return compareLogs(x, y) == 0 })
	for _, log := range distinct {
		if log.BlockHash == "" {
			header, err := b.header()
			if err != nil {
				return err
			}
			log.BlockHash = header.Hash
		}
		if err := p.addLog(b, log, timestamp); err != nil {
			return err
		}
	}
	return nil
}

// eventsFor returns the events whose tables want a log.
func (p *plan) eventsFor(block uint64, log *chainLog) []*entry {
	var events []*entry
	for _, e := range p.emitters {
		if !e.covers(log.Address, block) {
			continue
		}
		for _, event := range e.events[log.Topics[0]] {
			if e.keeps(event, log) {
				events = append(events, event)
			}
		}
	}
	return events
}

func (p *plan) addLog(b *blockRows, log *chainLog, timestamp *string) error {
	add := func(table string, row Row) {
		b.stamp(row, log.BlockHash, timestamp)
		row["tx_hash"] = hexOrNull(log.TxHash)
		row["tx_index"] = log.TxIndex.value()
		row["log_index"] = log.LogIndex.value()
		row["address"] = new(log.Address)
		b.add(table, row)
		b.logged[log.TxHash] = true
	}
	if decodeAll(p.eventsFor(b.number, log), log.Topics[1:], log.Data, add) {
		return nil
	}

	topics, err := json.Marshal(log.Topics)
	if err != nil {
		return err
	}
	add("logs_raw", Row{"topics": new(string(topics)), "data": new(log.Data)})
	return nil
}

// decodeAll adds a row for each entry that decodes, and tells whether the raw form can be dropped.
func decodeAll(entries []*entry, topics []string, data string, add func(table string, row Row)) bool {
	var anyDecoded, lossy bool
	for _, e := range entries {
		if d, ok := e.decode(topics, data); ok {
			add(e.table, d.row)
			anyDecoded = true
			lossy = lossy || d.invalidUTF8
		}
	}
	return anyDecoded && !lossy
}
