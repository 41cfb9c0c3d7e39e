package tapes

import (
	"encoding/binary"
	"encoding/json"
	"iter"
	"slices"
	"sync"
)

// locator finds blocks and transactions by their hashes. It takes a reading of
// many bodies, which most replays never need, so each part is built at its first use.
type locator struct {
	mu sync.Mutex

	// blocks has every header that the tape believes, and the blocks that its logs name.
	blocks map[blockHash]uint64

	// transactions holds the blocks that list a transaction, under the start of its hash.
	// Forks and chance may put several there, so the caller checks each.
	transactions map[uint64][]uint64
	// scanned is how many records have been read for it.
	scanned int
}

// transactionList yields the hash of each transaction in an answer, with the element that belongs to it.
type transactionList func(answer []byte) iter.Seq2[string, []byte]

func transactionsIn(block []byte) iter.Seq2[string, []byte] {
	_, transactions := member(block, "transactions")
	return hashedElements(transactions, "hash")
}

func receiptsIn(receipts []byte) iter.Seq2[string, []byte] {
	return hashedElements(receipts, "transactionHash")
}

func hashedElements(array []byte, key string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, element := range elements(array) {
			if hash := hexAt(element, key); hash != "" && !yield(hash, element) {
				return
			}
		}
	}
}

// shortHash folds a hash into eight bytes.
func shortHash(text string) (short uint64) {
	hash := parseHash(text)
	for word := range slices.Chunk(hash[:], 8) {
		short ^= binary.BigEndian.Uint64(word)
	}
	return short
}

// locateTransaction returns the numbers of the blocks that may hold a transaction.
func (t *Tape) locateTransaction(hash string) ([]uint64, error) {
	l := &t.locator
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.transactions == nil {
		l.transactions = map[uint64][]uint64{}
	}

	for e, err := range t.entries(l.scanned+1, t.Len()) {
		if err != nil {
			return nil, err
		}
		if e.Exchange != nil && t.standing(e) == believed {
			if err := l.addTransactions(e); err != nil {
				return nil, err
			}
		}
		l.scanned = e.Number
	}
	return l.transactions[shortHash(hash)], nil
}

func (l *locator) addTransactions(e *Entry) (err error) {
	var body []byte
	for _, a := range e.Exchange.Answers {
		var list transactionList
		switch {
		case a.Kind == Block && a.Key == blockKey(a.First, true):
			list = transactionsIn
		case a.Kind == Receipts && a.Pinned:
			list = receiptsIn
		default:
			continue
		}

		if body == nil {
			body, err = e.body(nil)
			if err != nil {
				return err
			}
		}
		for hash := range list(body[a.Start:a.End]) {
			key := shortHash(hash)
			if !slices.Contains(l.transactions[key], a.First) {
				l.transactions[key] = append(l.transactions[key], a.First)
			}
		}
	}
	return nil
}

// locateBlock returns the number of a block that the tape's forks do not know:
// one that was final when it was recorded, or one of which the tape has only logs.
func (t *Tape) locateBlock(hash string) (number uint64, known bool, err error) {
	l := &t.locator
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.blocks == nil {
		l.blocks, err = t.blockNumbers()
	}
	number, known = l.blocks[parseHash(hash)]
	return number, known, err
}

func (t *Tape) blockNumbers() (map[blockHash]uint64, error) {
	// Where answers disagree, the last hash that is noted for a height stays.
	hashes := map[uint64]blockHash{}
	for e, err := range t.Entries() {
		if err != nil {
			return nil, err
		}
		if e.Exchange == nil || t.standing(e) != believed {
			continue
		}
		for _, a := range e.Exchange.Answers {
			if a.Pinned && a.Hash != "" {
				hashes[a.First] = parseHash(a.Hash)
			}
		}
	}

	err := t.Logs(0, t.Highest(), func(block uint64, logs []json.RawMessage) error {
		hashes[block] = parseHash(hexAt(logs[0], "blockHash"))
		return nil
	})
	if err != nil {
		return nil, err
	}

	numbers := make(map[blockHash]uint64, len(hashes))
	for number, hash := range hashes {
		numbers[hash] = number
	}
	delete(numbers, blockHash{})
	return numbers, nil
}
