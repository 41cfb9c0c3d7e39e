package tapes

import (
	"fmt"
	"slices"
)

// assembleReceipts stands in for answers of logs that were overruled by receipts
// which came one by one. It gives a source for each block whose receipts are all there.
func (t *Tape) assembleReceipts(from, to uint64) (sources []logSource, err error) {
	done := map[uint64]bool{}
	for _, record := range t.overlapping(&t.index.logs, from, to, true) {
		e, err := t.cachedEntry(record)
		if err != nil {
			return nil, err
		}
		for _, a := range e.Exchange.Answers {
			for block := max(from, a.First); a.Kind == Logs && block <= min(to, a.Last) && !done[block]; block++ {
				source, err := t.blockReceipts(block)
				if err != nil {
					return nil, err
				} else if done[block] = true; source == nil {
					break
				}
				sources = append(sources, *source)
			}
		}
	}
	return slices.DeleteFunc(sources, func(s logSource) bool { return s.entry == nil }), nil
}

// blockReceipts returns nil if the tape lacks the block, and an empty source if it lacks a receipt.
func (t *Tape) blockReceipts(number uint64) (*logSource, error) {
	block, err := t.lookUp(number, true, blockKey(number, true))
	if err != nil || block == nil || block.Kind != Block {
		return nil, err
	}
	held := lease{tape: t}
	defer held.release()
	text, err := held.text(block)
	source := &logSource{fact: fact{&Answer{Kind: Receipts, First: number, Last: number}, block.entry}, parts: []*fact{}}
	_, transactions := member(text, "transactions")
	for _, tx := range elements(transactions) {
		receipt, err := t.lookUp(0, false, hashKey("eth_getTransactionReceipt", fmt.Sprintf("[%q]", hexAt(tx, "hash"))))
		if err != nil || receipt == nil || receipt.Hash != block.Hash {
			return &logSource{}, err
		}
		source.parts = append(source.parts, receipt)
	}
	return source, err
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
	return body, nil
}
