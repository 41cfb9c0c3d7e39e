package tapes

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
)

// A power loss can leave holes of zeros in what had not been synced, with whole
// records behind them. Such a tape counts as cut off at its first hole.

const sectorSize = 512

// lostFrom returns where the last file's records stop being trustworthy, if a power loss explains that.
// damage is what scanning it has found. Bodies that may not have been synced are checked now.
func (t *Tape) lostFrom(size int64, damage error) (offset int64, lost bool) {
	p := t.last()
	if damage != nil && (p.end == size || errors.Is(damage, ErrForeign) && p.end > 0 || !p.hasHole(p.end, size) || p.syncedAfter(p.end, size)) {
		return 0, false
	}
	offset, lost = p.end, damage != nil
	// A checkpoint is written before its sync, so it shows only that the one before it is durable.
	for number, checkpoints := len(t.records), 0; number > 0 && checkpoints < 2 && t.parts[t.records[number-1].part] == p; number-- {
		e, err := t.entryAt(number)
		if err != nil || e.End != nil {
			break
		} else if e.Checkpoint != nil {
			checkpoints++
		}
		frame := make([]byte, e.header.BodySize)
		if _, err := p.readAt(frame, e.offset+headerSize+int64(e.header.HeadSize)); err == nil && sha256.Sum256(frame) != e.header.BodyHash && p.hasHole(e.offset, size) {
			offset, lost = e.offset, true
		}
		if e.Begin != nil {
			break
		}
	}
	return offset, lost
}

// hasHole reports whether the record at an offset has a sector of zeros, or zeros from where one of its writes began to a sector's end.
func (p *part) hasHole(offset, size int64) bool {
	raw := make([]byte, headerSize)
	starts, end := []int64{offset}, offset+headerSize
	if _, err := p.readAt(raw, offset); err == nil {
		if h, err := parseHeader(raw); err == nil {
			starts, end = append(starts, end+int64(h.HeadSize)), offset+h.size()
		}
	}
	for sector := offset - offset%sectorSize + sectorSize; sector < end; sector += sectorSize {
		starts = append(starts, sector)
	}
	var sector, zeros [sectorSize]byte
	return slices.ContainsFunc(starts, func(start int64) bool {
		n, _ := p.readAt(sector[:sectorSize-start%sectorSize], start) // what cannot be read is no hole
		return start < min(end, size) && n > 0 && bytes.Equal(sector[:n], zeros[:n]) && (n >= 8 || start%sectorSize != 0)
	})
}

// syncedAfter reports whether some later record shows that an offset had been synced.
func (p *part) syncedAfter(offset, size int64) bool {
	chunk, checkpoints := make([]byte, 1<<20), 0
	for at := offset + 1; at < size; {
		n, _ := p.readAt(chunk, at)
		found := bytes.Index(chunk[:n], magic[:])
		if found < 0 {
			at += int64(max(n-len(magic), len(magic)))
			continue
		}
		at += int64(found)
		r := p.looseRecord(at)
		if r.Checkpoint != nil {
			checkpoints++
		}
		if at++; r.End != nil || r.Begin != nil || checkpoints == 2 {
			return true
		}
	}
	return false
}

// looseRecord reads a head without its chain. It is empty if there is none.
func (p *part) looseRecord(offset int64) (r Record) {
	raw := make([]byte, headerSize)
	_, _ = p.readAt(raw, offset) // then the header fails its checksum
	if h, err := parseHeader(raw); err == nil {
		frame := make([]byte, h.HeadSize)
		_, _ = p.readAt(frame, offset+headerSize)
		head, _ := expand(nil, frame, h.HeadLen)
		head, _, _ = bytes.Cut(head, []byte("\n"))
		_ = json.Unmarshal(head, &r)
	}
	return r
}
