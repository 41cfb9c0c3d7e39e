package feed

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// maxUnfinal bounds how many blocks a cursor can make a feed read again.
const maxUnfinal = 1_000_000

// position is what a cursor says: the consumer has the rows of the blocks first to next-1.
type position struct {
	// first is zero for a consumer that wants the dataset from wherever it starts.
	first, next uint64
	// The blocks from unfinal on could still change when they were sent, and sum is the sum of their marks.
	unfinal, sum uint64
	// revisions counts the dataset's revisions that the consumer has been told of.
	revisions uint64
	// witness is the last final block with rows that was sent. It tells a
	// dataset from one that was built again from another chain.
	witness witness
	// nest is a hash of the identity of the nest that made the rows, or zero if that is not known.
	nest     uint64
	entities []entityPosition
}

// entity returns the consumer's position in an entity, which is empty at first.
func (p *position) entity(name string) *entityPosition {
	for i := range p.entities {
		if p.entities[i].name == name {
			return &p.entities[i]
		}
	}
	p.entities = append(p.entities, entityPosition{name: name})
	return &p.entities[len(p.entities)-1]
}

// witness is a block and the start of its hash. A hash of zero means that there is none.
type witness struct{ block, hash uint64 }

// field is one number of a cursor's text.
type field struct {
	value *uint64
	base  int
}

// requiredFields is the length of a cursor that names no witness and no nest.
const requiredFields = 5

func (p *position) fields() [8]field {
	return [...]field{
		{value: &p.first, base: 10},
		{value: &p.next, base: 10},
		{value: &p.unfinal, base: 10},
		{value: &p.sum, base: 16},
		{value: &p.revisions, base: 10},
		{value: &p.witness.block, base: 10},
		{value: &p.witness.hash, base: 16},
		{value: &p.nest, base: 16},
	}
}

// appendText writes the cursor, which needs no escaping in a URL or in JSON.
// It is the position's numbers, joined by hyphens. Each entity follows after a
// dot: its name, its version and, while it is being copied, its next key.
func (p *position) appendText(dst []byte) []byte {
	for i, f := range p.fields() {
		if i > 0 {
			dst = append(dst, '-')
		}
		dst = strconv.AppendUint(dst, *f.value, f.base)
	}

	for _, entity := range p.entities {
		dst = fmt.Appendf(dst, ".%s-%x", entity.name, entity.version)
		if entity.copying {
			dst = fmt.Appendf(dst, "-%x", entity.nextKey)
		}
	}
	return dst
}

func parsePosition(text string) (position, error) {
	sections := strings.Split(text, ".")
	p, err := parseNumbers(sections[0])
	if err != nil {
		return p, err
	}

	for _, section := range sections[1:] {
		entity, err := parseEntity(section)
		if err != nil {
			return p, err
		}
		p.entities = append(p.entities, entity)
	}
	return p, nil
}

var entityText = regexp.MustCompile(`^(\w+)-([0-9a-f]{1,16})(-((?:[0-9a-f]{2})*))?$`)

func parseEntity(text string) (entityPosition, error) {
	parts := entityText.FindStringSubmatch(text)
	if parts == nil {
		return entityPosition{}, ErrCursor
	}

	// The pattern lets through nothing that these could refuse.
	version, _ := strconv.ParseUint(parts[2], 16, 64)
	nextKey, _ := hex.DecodeString(parts[4])
	return entityPosition{name: parts[1], version: version, copying: parts[3] != "", nextKey: nextKey}, nil
}

func parseNumbers(text string) (position, error) {
	var p position
	fields := p.fields()
	parts := strings.Split(text, "-")
	if len(parts) != requiredFields && len(parts) != len(fields) {
		return p, ErrCursor
	}

	for i, part := range parts {
		value, err := strconv.ParseUint(part, fields[i].base, 64)
		if err != nil {
			return p, ErrCursor
		}
		*fields[i].value = value
	}

	if p.next < p.unfinal || p.next-p.unfinal > maxUnfinal || p.witness.block > p.unfinal {
		return p, ErrCursor
	}
	return p, nil
}

// At returns the cursor of a consumer that wants the rows from a block on.
func At(block uint64) string { return strconv.FormatUint(block, 10) }

// resolve returns the position that a cursor stands for in a dataset.
func resolve(cursor string, snap *snapshot.Snapshot, revisions int) (position, error) {
	if cursor == "" {
		return position{next: snap.From, unfinal: snap.From, revisions: uint64(revisions)}, nil
	}

	if block, err := strconv.ParseUint(cursor, 10, 64); err == nil {
		if block < snap.From || block > snap.Next {
			return position{}, notHeld(block, snap)
		}
		return position{first: block, next: block, unfinal: block, revisions: uint64(revisions)}, nil
	}

	p, err := parsePosition(cursor)
	switch {
	case err != nil:
		return p, err
	case p.revisions > uint64(revisions):
		return p, ErrCursor
	case p.unfinal < snap.From:
		return p, notHeld(p.unfinal, snap)
	}
	return p, nil
}

func notHeld(block uint64, snap *snapshot.Snapshot) error {
	return fmt.Errorf("block %d %w: the dataset has blocks %d to %d", block, ErrNotHeld, snap.From, snap.Next-1)
}
