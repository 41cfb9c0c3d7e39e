package reference

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Logs are most of a tape, and encoding/json's successor reads them faster. Like encoding/json, it is to let these flaws pass.
var lenient = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

type chainLog struct {
	Address   string   `json:"address"`
	Topics    []string `json:"topics"`
	Data      string   `json:"data"`
	BlockHash string   `json:"blockHash"`
	Timestamp quantity `json:"blockTimestamp"`
	TxHash    string   `json:"transactionHash"`
	TxIndex   quantity `json:"transactionIndex"`
	LogIndex  quantity `json:"logIndex"`
	Removed   bool     `json:"removed"`

	// txRank and logRank are the indexes as numbers, for sorting.
	txRank, logRank uint64
}

// parseLogs gives a block's logs in chain order, without those that are removed or have no topic.
func parseLogs(raws []json.RawMessage) ([]*chainLog, error) {
	logs := make([]*chainLog, 0, len(raws))
	for _, raw := range raws {
		log := new(chainLog)
		if err := jsonv2.Unmarshal(raw, log, lenient); err != nil {
			return nil, fmt.Errorf("log: %w", err)
		}
		if !log.Removed && len(log.Topics) > 0 {
			log.normalize()
			logs = append(logs, log)
		}
	}

	slices.SortFunc(logs, compareLogs)
	return logs, nil
}

func (l *chainLog) normalize() {
	l.Address = strings.ToLower(l.Address)
	l.Data = cmp.Or(strings.ToLower(l.Data), "0x")
	l.TxHash = strings.ToLower(l.TxHash)
	for i, topic := range l.Topics {
		l.Topics[i] = strings.ToLower(topic)
	}

	l.txRank = l.TxIndex.rank()
	l.logRank = l.LogIndex.rank()

	// A system log has zeros for its transaction.
	if strings.Trim(l.TxHash, "0x") == "" {
		l.TxHash = ""
		l.TxIndex = ""
	}
}

func compareLogs(a, b *chainLog) int {
	if order := cmp.Or(cmp.Compare(a.txRank, b.txRank), cmp.Compare(a.logRank, b.logRank)); order != 0 {
		return order
	}

	// Some chains repeat indexes, so content breaks ties.
	return cmp.Or(
		strings.Compare(a.TxHash, b.TxHash),
		strings.Compare(a.Address, b.Address),
		slices.Compare(a.Topics, b.Topics),
		strings.Compare(a.Data, b.Data),
	)
}

// agreedTimestamp is nil unless all the logs have the same one, and it is not zero.
func agreedTimestamp(logs []*chainLog) *string {
	first := logs[0].Timestamp
	if first == "0" || slices.ContainsFunc(logs, func(l *chainLog) bool { return l.Timestamp != first }) {
		return nil
	}
	return first.value()
}
