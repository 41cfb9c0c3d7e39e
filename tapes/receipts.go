package tapes

import "slices"

// assembleReceipts stands in for rejected answers of logs, in each block whose
// receipts all came one by one. A stand-in has the filter and the rank of the
// rejected answer. It must not displace a believed answer, which may hold logs
// that no receipt has.
func (v facts) assembleReceipts(from, to uint64, useful func(selection) bool) ([]logSource, error) {
	answers, err := v.logAnswers(from, to, rejected, useful)
	if err != nil {
		return nil, err
	}

	var standIns []logSource
	blocks := map[uint64]singleReceipts{}
	for _, asked := range answers {
		if asked.fact.Kind != Logs {
			continue
		}
		for block := max(from, asked.first); block <= min(to, asked.last); block++ {
			found, known := blocks[block]
			if !known {
				found, err = v.singleReceipts(block)
				if err != nil {
					return nil, err
				}
				blocks[block] = found
			}

			// A range may be millions of blocks wide, so the search ends at the first that the tape lacks.
			if !found.hasBlock {
				break
			}
			if found.complete {
				standIns = append(standIns, logSource{
					fact:      fact{Answer: &Answer{Kind: Receipts, First: block, Last: block}, entry: asked.fact.entry},
					selection: asked.selection,
					first:     block,
					last:      block,
					receipts:  found.receipts,
				})
			}
		}
	}
	return standIns, nil
}

// singleReceipts is what a tape has of a block whose receipts were fetched one by one.
type singleReceipts struct {
	hasBlock bool
	// complete says that there is a receipt for every transaction. Then receipts is not nil.
	complete bool
	receipts []*fact
}

func (v facts) singleReceipts(number uint64) (singleReceipts, error) {
	block, err := v.atBlock(number, blockKey(number, true))
	if block == nil || block.Kind != Block {
		return singleReceipts{}, err
	}

	held := lease{tape: v.tape}
	defer held.release()
	text, err := held.text(block)
	if err != nil {
		return singleReceipts{}, err
	}

	receipts := []*fact{}
	_, transactions := member(text, "transactions")
	for _, tx := range elements(transactions) {
		receipt, err := v.byKey(newCall("eth_getTransactionReceipt", hexAt(tx, "hash")).key())
		if receipt == nil || receipt.Hash != block.Hash {
			return singleReceipts{hasBlock: true}, err
		}
		receipts = append(receipts, receipt)
	}
	return singleReceipts{hasBlock: true, complete: true, receipts: receipts}, nil
}

// logsBody returns the body that a source's answer points into.
func (l *lease) logsBody(source logSource) (*cachedBody, error) {
	if source.receipts == nil {
		return l.body(source.fact.entry)
	}

	list, err := l.list(source.receipts)
	if err != nil {
		return nil, err
	}
	body := &cachedBody{data: list, logs: map[int][]storedLog{}}

	// A stand-in holds only the logs that the rejected answer should have held.
	logs := body.split(source.fact.Answer)
	body.logs[source.fact.Call] = slices.DeleteFunc(logs, func(log storedLog) bool { return !source.selection.matches(body.text(log)) })
	return body, nil
}

// list copies the texts of some facts into a JSON array.
func (l *lease) list(parts []*fact) ([]byte, error) {
	list := []byte("[")
	for i, part := range parts {
		text, err := l.text(part)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			list = append(list, ',')
		}
		list = append(list, text...)
	}
	return append(list, ']'), nil
}
