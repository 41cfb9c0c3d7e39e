package tapes

import (
	"bytes"
	"errors"
	"slices"
)

// A power loss can leave holes of zeros in what had not been synced, with whole
// records behind them. Such a tape counts as cut off at its first hole. A hole
// in what had been synced is damage.
//
// An end or a beginning shows that all before it was synced. A checkpoint is
// written before its own sync, so it shows that only for the checkpoint before it.

const sectorSize = 512

// lostFrom returns where the last file's records stop being trustworthy, if a power loss explains that.
// damage is what scanning it has found. Bodies that may not have been synced are checked now.
func (t *Tape) lostFrom(size int64, damage error) (offset int64, lost bool) {
	p := t.last()
	if damage != nil {
		isNewerFormat := errors.Is(damage, ErrForeign) && p.end > 0
		if p.end == size || isNewerFormat || !p.hasHole(p.end, size) || p.syncedAfter(p.end, size) {
			return 0, false
		}
		offset = p.end
		lost = true
	}

	checkpoints := 0
	for number := len(t.records); number > 0 && checkpoints < 2 && t.parts[t.records[number-1].part] == p; number-- {
		e, err := t.entryAt(number)
		if err != nil || e.End != nil {
			break
		}
		if e.Checkpoint != nil {
			checkpoints++
		}

		if errors.Is(e.readBodyFrame(make([]byte, e.header.BodySize)), errBodyHash) && p.hasHole(e.offset, size) {
			offset = e.offset
			lost = true
		}
		if e.Begin != nil {
			break
		}
	}
	return offset, lost
}

// hasHole reports whether the record at an offset has a sector of zeros, or
// zeros from where one of its two writes began to the end of that sector.
func (p *part) hasHole(offset, size int64) bool {
	starts := []int64{offset}
	end := offset + headerSize

	e := &Entry{reader: &p.reader, offset: offset}
	if _, err := e.readHeader(); err == nil {
		starts = append(starts, offset+e.header.bodyOffset())
		end = offset + e.header.size()
	}
	for sector := offset - offset%sectorSize + sectorSize; sector < end; sector += sectorSize {
		starts = append(starts, sector)
	}

	return slices.ContainsFunc(starts, func(start int64) bool { return start < min(end, size) && p.isZeroFrom(start) })
}

// isZeroFrom reports whether a sector holds only zeros from an offset on.
func (p *part) isZeroFrom(start int64) bool {
	var sector, zeros [sectorSize]byte
	n, _ := p.readAt(sector[:sectorSize-start%sectorSize], start) // What cannot be read is no hole.

	// A file may end in a few honest zeros at the start of a sector.
	isLongEnough := n >= 8 || n > 0 && start%sectorSize != 0
	return isLongEnough && bytes.Equal(sector[:n], zeros[:n])
}

// syncedAfter reports whether some later record shows that an offset had been synced.
func (p *part) syncedAfter(offset, size int64) bool {
	chunk := make([]byte, 1<<20)
	checkpoints := 0
	for at := offset + 1; at < size; {
		n, _ := p.readAt(chunk, at) // What cannot be read shows nothing.
		found := bytes.Index(chunk[:n], magic[:])
		if found < 0 {
			// The chunks overlap, in case a record begins at the end of this one.
			at += int64(max(n-len(magic), len(magic)))
			continue
		}

		at += int64(found)
		r := p.looseRecord(at)
		if r.Checkpoint != nil {
			checkpoints++
		}
		if r.End != nil || r.Begin != nil || checkpoints == 2 {
			return true
		}
		at++
	}
	return false
}

// looseRecord reads a head without its chain. It is empty if there is none.
func (p *part) looseRecord(offset int64) Record {
	e := &Entry{reader: &p.reader, offset: offset}
	if _, err := e.readHeader(); err != nil {
		return Record{}
	}

	frame := make([]byte, e.header.HeadSize)
	if _, err := p.readAt(frame, offset+headerSize); err != nil || e.parseHead(frame) != nil {
		return Record{}
	}
	return e.Record
}
