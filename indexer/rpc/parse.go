package rpc

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
)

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
