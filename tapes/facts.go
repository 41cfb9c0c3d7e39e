package tapes

import (
	"cmp"
	"slices"
)

// facts looks up answers on a tape.
type facts struct {
	tape *Tape
	// era, if set, hides what the recording learnt in later reorgs.
	era *era
}

// fact is an answer with the record that holds it. Its kind may be Failed.
type fact struct {
	*Answer
	entry *cachedEntry
}

func (f *fact) isGood() bool { return f != nil && f.Kind != Failed }

// place returns the number of a block, if it is known, and whether it is an orphan.
func (v facts) place(hash string) (number uint64, known, orphaned bool) {
	number, known, orphaned = v.tape.place(hash)
	if known && v.era.differsAt(number) {
		orphaned = !v.era.holds(hash)
	}
	return number, known, orphaned
}

func (v facts) orphaned(a *Answer) bool {
	_, _, orphaned := v.place(a.Hash)
	return orphaned
}

// byKey returns the best answer to a question that names no block by number, or nil.
func (v facts) byKey(key string) (*fact, error) {
	t := v.tape
	t.mu.RLock()
	found, ok := t.index.keyed.get(packKey(key))
	t.mu.RUnlock()
	if !ok {
		return nil, nil
	}
	return t.factAt(found.record, found.position)
}

func (t *Tape) factAt(record, position int32) (*fact, error) {
	e, err := t.cachedEntry(int(record))
	if err != nil {
		return nil, err
	}
	return &fact{Answer: &e.Exchange.Answers[position], entry: e}, nil
}

// atBlock returns the latest fact about a block that has one of the keys. If
// there is none, it returns the latest failure with the first key, or nil.
func (v facts) atBlock(block uint64, keys ...string) (*fact, error) {
	var failure *fact
	for _, record := range v.tape.overlapping(&v.tape.index.pinned, block, block, believed) {
		if v.era.hides(record, block) {
			continue
		}
		e, err := v.tape.cachedEntry(record)
		if err != nil {
			return nil, err
		}

		for i := range e.Exchange.Answers {
			a := &e.Exchange.Answers[i]
			if a.First != block || !slices.Contains(keys, a.Key) || v.orphaned(a) {
				continue
			}
			if a.Kind != Failed {
				return &fact{Answer: a, entry: e}, nil
			}
			if failure == nil && a.Key == keys[0] {
				failure = &fact{Answer: a, entry: e}
			}
		}
	}
	return failure, nil
}

// header returns a block with or without its transactions, or nil.
func (v facts) header(number uint64) (*fact, error) {
	found, err := v.atBlock(number, blockKey(number, false), blockKey(number, true))
	if !found.isGood() {
		return nil, err
	}
	return found, nil
}

// lookUp returns the best answer to a call, however the recorded call named its block.
// For a call that wants a block without its transactions, that may be one with them.
func (v facts) lookUp(c Call) (*fact, error) {
	if block, pinned := c.block(); pinned {
		return v.lookUpAt(block, c)
	}

	same, err := v.byKey(c.key())
	if err != nil || same.isGood() {
		return same, err
	}
	block, known, orphaned := v.place(c.blockHash())
	if !known || orphaned || c.Method == "eth_getLogs" {
		return same, nil
	}
	byNumber, err := v.lookUpAt(block, c.naming(quantity(block)))
	return cmp.Or(byNumber, same), err
}

// lookUpAt is lookUp for a call that names a block by its number.
func (v facts) lookUpAt(block uint64, c Call) (*fact, error) {
	keys := []string{c.key()}
	if c.Method == "eth_getBlockByNumber" && !c.wantsFullBlock() {
		keys = append(keys, blockKey(block, false), blockKey(block, true))
	}
	found, err := v.atBlock(block, keys...)
	if err != nil || found.isGood() {
		return found, err
	}

	hash, known, err := v.hashAt(block)
	if !known {
		return found, err
	}
	byHash, err := v.byKey(c.naming(hash).key())
	if err != nil || byHash.isGood() {
		return byHash, err
	}
	return found, nil
}

// hashAt returns the hash of the canonical block with a number, if the tape has followed its chain there.
func (v facts) hashAt(number uint64) (hash string, known bool, err error) {
	if !v.era.differsAt(number) {
		hash, known = v.tape.canonicalHash(number)
		return hash, known, nil
	}

	header, err := v.header(number)
	if header == nil {
		return "", false, err
	}
	return header.Hash, true, nil
}
