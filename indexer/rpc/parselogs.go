package rpc

import (
	"strings"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// logs appends an array of logs, leaving out those marked as removed. It reads
// on in the body as it goes, so that a long list is never in memory as text.
func (s *scanner) logs(dst []evm.Log) []evm.Log {
	for more := s.open('[', ']'); more; more = s.more(']') {
		if len(dst) == cap(dst) {
			dst = spareLogs.Move(dst, max(2*len(dst), s.expectedLogs()))
		}
		dst = append(dst, evm.Log{})
		log := &dst[len(dst)-1]

		start := s.pos
		removed := s.log(log)
		// The log may only be longer than what had been read ahead.
		if s.err != nil && s.readRest() {
			s.pos = start
			s.err = nil
			*log = evm.Log{}
			removed = s.log(log)
		}

		switch {
		case s.err != nil:
			s.blameBlock(start)
			return dst
		case removed:
			dst = dst[:len(dst)-1]
			s.removed++
		case s.dropped+s.pos <= s.target:
			s.reached = log.Block
		}
		s.pos = s.advance(s.pos)
	}
	return dst
}

// expectedLogs guesses how many logs are still to come. An answer that goes on past its first chunk mostly fills several.
func (s *scanner) expectedLogs() int {
	const usualLog, usualChunks = 600, 8

	bytes := len(s.data) - s.pos
	if s.end == nil {
		bytes *= usualChunks
	}
	return 1 + bytes/usualLog
}

// logField is a set of the fields of a log.
type logField uint16

const (
	fieldAddress logField = 1 << iota
	fieldTopics
	fieldData
	fieldBlock
	fieldBlockHash
	fieldTime
	fieldTxHash
	fieldTxIndex
	fieldIndex
	fieldRemoved

	requiredFields = fieldAddress | fieldTopics | fieldData | fieldBlock | fieldBlockHash | fieldIndex
)

var logFields = map[string]logField{
	"address":          fieldAddress,
	"topics":           fieldTopics,
	"data":             fieldData,
	"blockNumber":      fieldBlock,
	"blockHash":        fieldBlockHash,
	"blockTimestamp":   fieldTime,
	"transactionHash":  fieldTxHash,
	"transactionIndex": fieldTxIndex,
	"logIndex":         fieldIndex,
	"removed":          fieldRemoved,
}

// logKey is a key of a log.
type logKey struct {
	// text is the key as it was written, with the punctuation around it.
	text  string
	name  string
	field logField
}

// nextLogKey reads up to a log's nth value, or returns nil at the log's end. Providers write
// every log alike, so one comparison with the last log's text nearly always does.
func (s *scanner) nextLogKey(n int) *logKey {
	start := s.pos
	if n < len(s.layout) {
		key := &s.layout[n]
		end := start + len(key.text)
		if end <= len(s.data) && string(s.data[start:end]) == key.text {
			s.pos = end
			return key
		}
	}

	if n == 0 && !s.open('{', '}') || n > 0 && !s.more('}') {
		return nil
	}
	nameStart := s.pos
	name := s.key()
	if s.err != nil {
		return nil
	}

	text := string(s.data[start:s.pos])
	key := logKey{text: text, name: text[nameStart-start:], field: logFields[string(name)]}
	s.layout = append(s.layout[:min(n, len(s.layout))], key)
	return &s.layout[len(s.layout)-1]
}

func (s *scanner) log(log *evm.Log) (removed bool) {
	var seen logField
	for n := 0; s.err == nil; n++ {
		key := s.nextLogKey(n)
		if key == nil {
			break
		}
		if s.null() {
			continue
		}

		seen |= key.field
		switch key.field {
		case fieldAddress:
			s.fixed(log.Address[:])
		case fieldTopics:
			s.topics(log)
		case fieldData:
			log.Data = s.bytes()
		case fieldBlock:
			log.Block = s.quantity()
		case fieldBlockHash:
			s.fixed(log.BlockHash[:])
		case fieldTime:
			log.Time, _ = s.tryQuantity() // A bad time counts as missing.
		case fieldTxHash:
			s.fixed(log.TxHash[:])
		case fieldTxIndex:
			log.TxIndex = s.quantity()
		case fieldIndex:
			log.Index = s.quantity()
		case fieldRemoved:
			removed = s.bool()
		default:
			s.raw()
		}

		if s.err != nil {
			s.blameField(strings.Trim(key.name, "\": \t\r\n"))
		}
	}

	log.NoTxIndex = seen&fieldTxIndex == 0 || log.TxHash == evm.Hash{}
	complete := seen&requiredFields == requiredFields && log.BlockHash != evm.Hash{}
	if !complete && !removed {
		s.fail("a log lacks its address, topics, data, blockNumber, blockHash or logIndex")
	}
	return removed
}

func (s *scanner) topics(log *evm.Log) {
	log.NumTopics = 0
	for more := s.open('[', ']'); more; more = s.more(']') {
		if int(log.NumTopics) == len(log.Topics) {
			s.fail("a log has more than four topics")
			return
		}
		s.fixed(log.Topics[log.NumTopics][:])
		log.NumTopics++
	}
}
