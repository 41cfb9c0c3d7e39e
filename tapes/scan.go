package tapes

import (
	"errors"
	"runtime"
	"slices"
	"sync"
)

// Opening a tape reads every record's head. Each header says where the next one
// is, so they are read and checked in order. Expanding and parsing the heads costs
// several times as much, and is done for a batch of them on all processors.

// A batch ends at this many records, or at this many bytes of expanded heads.
const (
	batchRecords = 1024
	batchBytes   = 1 << 20
)

// pendingEntry is a record whose head has been checked against the chain.
type pendingEntry struct {
	entry *Entry
	frame []byte
	// err is what parsing the head found.
	err error
}

// scan takes in the last file's whole records up to size bytes.
func (t *Tape) scan(size int64) error {
	p := t.last()
	for p.end < size {
		batch, readErr := p.readBatch(len(t.records)+1, size)
		parseHeads(batch)

		for _, pending := range batch {
			if err := t.addRecord(pending); err != nil {
				return pending.entry.damaged(err)
			}
		}
		if errors.Is(readErr, errTorn) {
			break
		}
		if readErr != nil {
			return readErr
		}
	}

	p.torn = max(0, size-p.end)
	return nil
}

// readBatch reads on from the last whole record. If it fails, it also returns the records before the failure.
func (p *part) readBatch(number int, size int64) ([]pendingEntry, error) {
	var batch []pendingEntry
	offset := p.end
	chain := p.chain

	for bytes := 0; offset < size && len(batch) < batchRecords && bytes < batchBytes; {
		e := &Entry{Number: number + len(batch), reader: &p.reader, offset: offset}
		frame, err := e.readHead(chain)
		if err != nil {
			return batch, err
		}
		offset += e.header.size()
		if offset > size {
			return batch, errTorn
		}

		batch = append(batch, pendingEntry{entry: e, frame: frame})
		chain = e.header.Chain
		bytes += len(frame) + int(e.header.HeadLen)
	}
	return batch, nil
}

func parseHeads(batch []pendingEntry) {
	share := len(batch)/runtime.GOMAXPROCS(0) + 1

	var parsing sync.WaitGroup
	for some := range slices.Chunk(batch, share) {
		parsing.Go(func() {
			for i := range some {
				some[i].err = some[i].entry.parseHead(some[i].frame)
			}
		})
	}
	parsing.Wait()
}

// addRecord makes a record the last one of the tape.
func (t *Tape) addRecord(pending pendingEntry) error {
	if pending.err != nil {
		return pending.err
	}

	e := pending.entry
	t.records = append(t.records, located{offset: e.offset, chain: e.header.Chain, part: int32(len(t.parts) - 1)})
	p := t.last()
	p.end += e.header.size()
	p.chain = e.header.Chain
	return t.take(e)
}
