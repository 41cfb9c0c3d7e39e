package rpc

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// logs appends an array of logs, leaving out those marked as removed.
func (s *scanner) logs(dst []evm.Log) []evm.Log {
	for more := s.open('[', ']'); more; more = s.more(']') {
		start := s.pos
		if len(dst) == cap(dst) { // append grows large slices in many small steps
			dst = slices.Grow(dst, len(dst)+16)
		}
		dst = append(dst, evm.Log{})
		removed := s.log(&dst[len(dst)-1])
		if s.err != nil && s.readRest() { // the log may just be longer than what was read ahead
			s.pos, s.err, dst[len(dst)-1] = start, nil, evm.Log{}
			removed = s.log(&dst[len(dst)-1])
		}
		if removed {
			dst = dst[:len(dst)-1]
			s.removed++
		} else if s.err == nil && s.dropped+s.pos <= s.target {
			s.reached = dst[len(dst)-1].Block
		}
		s.pos = s.advance(s.pos)
	}
	return dst
}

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
	"address": fieldAddress, "topics": fieldTopics, "data": fieldData, "blockNumber": fieldBlock, "blockHash": fieldBlockHash,
	"blockTimestamp": fieldTime, "transactionHash": fieldTxHash, "transactionIndex": fieldTxIndex, "logIndex": fieldIndex, "removed": fieldRemoved,
}

// logKey is a key with the punctuation around it.
type logKey struct {
	text  string
	field logField
}

// nextLogKey reads up to a log's nth value. Providers write every log alike, so
// one comparison with the last log's text nearly always does.
func (s *scanner) nextLogKey(n int) (field logField, more bool) {
	start := s.pos
	if n < len(s.layout) {
		if key := &s.layout[n]; len(s.data)-start >= len(key.text) && string(s.data[start:start+len(key.text)]) == key.text {
			s.pos += len(key.text)
			return key.field, true
		}
	}
	if n == 0 && !s.open('{', '}') || n > 0 && !s.more('}') {
		return 0, false
	}
	if field = logFields[string(s.key())]; s.err == nil {
		s.layout = append(s.layout[:min(n, len(s.layout))], logKey{string(s.data[start:s.pos]), field})
	}
	return field, s.err == nil
}

func (s *scanner) log(log *evm.Log) (removed bool) {
	var seen logField
	for n := 0; ; n++ {
		field, more := s.nextLogKey(n)
		if !more {
			break
		} else if s.null() {
			continue
		}
		switch seen |= field; field {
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
			log.Time, _ = s.tryQuantity() // a bad one counts as missing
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
