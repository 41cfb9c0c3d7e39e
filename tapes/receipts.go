package tapes

import (
	"fmt"
	"slices"
)

// assembleReceipts stands in for rejected answers of logs, in each block whose receipts all came one by one.
// A stand-in has the filter and the rank of the rejected answer: it must not displace a believed one, which may hold logs that no receipt has.
func (t *Tape) assembleReceipts(from, to uint64, useful func(selection) bool) (sources []logSource, err error) {
	type lookedUp struct {
		receipts []*fact
		hasBlock bool
	}
	blocks := map[uint64]lookedUp{}
	rejected, err := t.logAnswers(from, to, true, useful)
	if err != nil {
		return nil, err
	}
	for _, asked := range rejected {
		for block := max(from, asked.First); asked.Kind == Logs && block <= min(to, asked.Last); block++ {
			found, known := blocks[block]
			if !known {
				if found.receipts, found.hasBlock, err = t.blockReceipts(block); err != nil {
					return nil, err
				}
				blocks[block] = found
			}
			if !found.hasBlock {
				break
			} else if found.receipts != nil {
				sources = append(sources, logSource{fact{&Answer{Kind: Receipts, First: block, Last: block}, asked.entry}, asked.selection, found.receipts})
			}
		}
	}
	return sources, nil
}

// blockReceipts returns nil unless the tape has the block and every receipt of it.
func (t *Tape) blockReceipts(number uint64) (receipts []*fact, hasBlock bool, err error) {
	block, err := t.lookUp(number, true, blockKey(number, true))
	if err != nil || block == nil || block.Kind != Block {
		return nil, false, err
	}
	held := lease{tape: t}
	defer held.release()
	text, err := held.text(block)
	receipts = []*fact{}
	_, transactions := member(text, "transactions")
	for _, tx := range elements(transactions) {
		receipt, err := t.lookUp(0, false, hashKey("eth_getTransactionReceipt", fmt.Sprintf("[%q]", hexAt(tx, "hash"))))
		if err != nil || receipt == nil || receipt.Hash != block.Hash {
			return nil, true, err
		}
		receipts = append(receipts, receipt)
	}
	return receipts, true, err
}

// logsBody returns the body that a source's answer points into.
func (l *lease) logsBody(source logSource) (*cachedBody, error) {
	if source.parts == nil {
		return l.body(source.entry)
	}
	body := &cachedBody{data: []byte("["), logs: map[int][]storedLog{}}
	for _, part := range source.parts {
		text, err := l.text(part)
		if err != nil {
			return nil, err
		}
		body.data = append(append(body.data, text...), ',')
	}
	body.data = append(body.data, ']')
	body.logs[source.Call] = slices.DeleteFunc(body.split(source.Answer), func(log storedLog) bool { return !source.matches(body.data[log.start:log.end]) })
	return body, nil
}
