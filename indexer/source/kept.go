package source

import (
	"encoding/json"
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Without returns the sources that are still needed if some tables' rows are in hand. They ask for no log of those tables.
func (set Set) Without(isKept func(*rows.Schema) bool) Set {
	var needed Set
	for _, s := range set {
		if !slices.ContainsFunc(s.Tables, func(table *rows.Schema) bool { return !isKept(table) }) {
			continue
		}

		narrowed := *s
		narrowed.Logs = nil
		for _, interest := range s.Logs {
			interest.Topics = slices.DeleteFunc(slices.Clone(interest.Topics), func(topic evm.Hash) bool {
				return s.onlyFills(interest.Contract, topic, isKept)
			})
			if len(interest.Topics) > 0 {
				narrowed.Logs = append(narrowed.Logs, interest)
			}
		}
		needed = append(needed, &narrowed)
	}
	return needed
}

// onlyFills reports whether the source wants a contract's logs with a topic only for tables that are kept.
func (s *Source) onlyFills(contract *nest.Source, topic evm.Hash, isKept func(*rows.Schema) bool) bool {
	return !slices.ContainsFunc(contract.Events, func(event *nest.Decoded) bool {
		return event.ID == topic && (!isKept(event.Table) || !slices.Contains(s.Tables, event.Table))
	})
}

// RawLogs turns the rows of logs_raw back into logs, so that another nest can decode them.
func RawLogs(table *rows.Table) ([]evm.Log, error) {
	column := func(name string) *rows.Column { return &table.Columns[table.Index(name)] }
	logs := make([]evm.Log, table.Len())

	for row := range logs {
		text := func(name string) string { return string(column(name).Text(row)) }
		var topics []evm.Hash
		if err := json.Unmarshal(column("topics").Text(row), &topics); err != nil {
			return nil, err
		}

		log := &logs[row]
		*log = evm.Log{
			Block:     table.Blocks()[row],
			BlockHash: common.HexToHash(text("block_hash")),
			TxHash:    common.HexToHash(text("tx_hash")),
			TxIndex:   column("tx_index").Words[row],
			NoTxIndex: column("tx_index").IsNull(row),
			Index:     column("log_index").Words[row],
			Address:   common.HexToAddress(text("address")),
			Data:      common.FromHex(text("data")),
		}
		log.NumTopics = uint8(copy(log.Topics[:], topics))
		if table.Index("block_timestamp") >= 0 {
			log.Time = column("block_timestamp").Words[row]
		}
	}
	return logs, nil
}
