package rpc

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
)

// typicalLogSize is a little under the JSON of a Transfer log.
const typicalLogSize = 580

// logs appends an array of logs, leaving out those marked as removed.
func (s *scanner) logs(dst []evm.Log) []evm.Log {
	for more := s.open('[', ']'); more; more = s.more(']') {
		dst = append(dst, evm.Log{})
		if removed := s.log(&dst[len(dst)-1]); removed {
			dst = dst[:len(dst)-1]
			s.removed++
		}
	}
	return dst
}

func (s *scanner) log(log *evm.Log) (removed bool) {
	var hasAddress, hasTopics, hasBlock, hasIndex, hasTxIndex bool
	for more := s.open('{', '}'); more; more = s.more('}') {
		key := s.key()
		if s.null() {
			continue
		}
		switch string(key) {
		case "address":
			s.fixed(log.Address[:])
			hasAddress = true
		case "topics":
			s.topics(log)
			hasTopics = true
		case "data":
			log.Data = s.bytes()
		case "blockNumber":
			log.Block, hasBlock = s.quantity(), true
		case "blockHash":
			s.fixed(log.BlockHash[:])
		case "blockTimestamp":
			log.Time, _ = s.tryQuantity() // a bad one counts as missing
		case "transactionHash":
			s.fixed(log.TxHash[:])
		case "transactionIndex":
			log.TxIndex, hasTxIndex = s.quantity(), true
		case "logIndex":
			log.Index, hasIndex = s.quantity(), true
		case "removed":
			removed = s.bool()
		default:
			s.raw()
		}
	}
	log.NoTxIndex = !hasTxIndex || log.TxHash == evm.Hash{}
	complete := hasAddress && hasTopics && hasBlock && hasIndex && log.Data != nil && log.BlockHash != evm.Hash{}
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

func (s *scanner) header() (h evm.Header) {
	hasNumber := false
	for more := s.open('{', '}'); more; more = s.more('}') {
		key := s.key()
		if s.null() {
			continue
		}
		switch string(key) {
		case "number":
			h.Number, hasNumber = s.quantity(), true
		case "timestamp":
			h.Time = s.quantity()
		case "hash":
			s.fixed(h.Hash[:])
		case "parentHash":
			s.fixed(h.Parent[:])
		default:
			s.raw()
		}
	}
	if !hasNumber || h.Hash == (evm.Hash{}) || h.Time == 0 && h.Number > 0 {
		s.fail("a block lacks its number, hash or timestamp")
	}
	return h
}

// receiptLogs reads the logs out of an array of receipts.
func (s *scanner) receiptLogs() (logs []evm.Log) {
	for more := s.open('[', ']'); more; more = s.more(']') {
		for more := s.open('{', '}'); more; more = s.more('}') {
			if string(s.key()) == "logs" {
				logs = s.logs(logs)
			} else {
				s.raw()
			}
		}
	}
	return logs
}
