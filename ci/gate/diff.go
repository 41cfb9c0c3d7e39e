package gate

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// shownRows is how many removed rows a difference shows, and how many added ones.
	shownRows = 5
	// shownRunes is how much of a value it shows. The largest number fits.
	shownRunes = 80
	// rowsInAPass bounds memory. Larger relations are compared in several passes, each over a share of the rows.
	rowsInAPass = 2_000_000
)

// A side is one version of a relation.
type side struct {
	dataset  *dataset
	relation relation
	rows     uint64
}

// diffRows compares two versions of a relation, in the columns that both have.
// It returns a summary, and then some removed rows after "-" and added ones after "+".
func diffRows(ctx context.Context, before, now side) ([]string, error) {
	shared, findings := diffColumns(before.relation.columns, now.relation.columns)
	if len(shared) == 0 {
		return []string{strings.Join(findings, "; ")}, nil
	}

	d := differ{before: before, now: now, columns: shared, columnSums: make([]uint64, len(shared))}
	passes := max(before.rows, now.rows)/rowsInAPass + 1
	for pass := range passes {
		if err := d.compare(ctx, func(hash uint64) bool { return hash%passes == pass }); err != nil {
			return nil, err
		}
	}

	findings = append(findings, d.summary())
	lines := []string{strings.Join(findings, "; ")}
	for _, text := range d.removed.first {
		lines = append(lines, "- "+text)
	}
	for _, text := range d.added.first {
		lines = append(lines, "+ "+text)
	}
	return lines, nil
}

// diffColumns returns the columns that both versions have, and says what became of the others.
func diffColumns(before, now []string) (shared, findings []string) {
	for _, column := range before {
		if slices.Contains(now, column) {
			shared = append(shared, column)
		} else {
			findings = append(findings, "column "+column+" is gone")
		}
	}
	for _, column := range now {
		if !slices.Contains(before, column) {
			findings = append(findings, "column "+column+" is new")
		}
	}

	if len(findings) == 0 && !slices.Equal(before, now) {
		findings = append(findings, "the columns are in another order")
	}
	return shared, findings
}

// A differ finds the rows that only one side has. A row that is there twice counts twice.
type differ struct {
	before, now side
	columns     []string
	hasher      hasher

	removed, added examples
	// columnSums holds, for each column, the hashes of its added values less those
	// of its removed ones. Where that is not zero, the column's values have changed.
	columnSums []uint64
}

// compare handles the rows whose hashes are in this pass.
func (d *differ) compare(ctx context.Context, inPass func(hash uint64) bool) error {
	scan := func(s side, visit func(hash uint64, cells row)) error {
		return s.dataset.scan(ctx, s.relation, d.columns, func(cells row) {
			if hash := d.hasher.hash(cells); inPass(hash) {
				visit(hash, cells)
			}
		})
	}

	// unmatched counts the old rows that no new row has yet been found to equal.
	unmatched := map[uint64]int{}
	if err := scan(d.before, func(hash uint64, _ row) { unmatched[hash]++ }); err != nil {
		return err
	}

	err := scan(d.now, func(hash uint64, cells row) {
		if unmatched[hash] > 0 {
			unmatched[hash]--
			return
		}
		d.added.add(d.columns, cells)
		for i := range cells {
			d.columnSums[i] += d.hasher.hash(cells[i : i+1])
		}
	})
	if err != nil {
		return err
	}

	// Only hashes were kept, so the removed rows are read again.
	return scan(d.before, func(hash uint64, cells row) {
		if unmatched[hash] == 0 {
			return
		}
		unmatched[hash]--
		d.removed.add(d.columns, cells)
		for i := range cells {
			d.columnSums[i] -= d.hasher.hash(cells[i : i+1])
		}
	})
}

func (d *differ) summary() string {
	if d.removed.count+d.added.count == 0 {
		return "otherwise its rows are the same"
	}

	var changed []string
	for i, sum := range d.columnSums {
		if sum != 0 {
			changed = append(changed, d.columns[i])
		}
	}
	if d.removed.count == d.added.count && len(changed) > 0 {
		return fmt.Sprintf("%d of %s changed, in %s", d.added.count, countRows(d.now.rows), strings.Join(changed, ", "))
	}
	return fmt.Sprintf("it lost %d of %s, and gained %d", d.removed.count, countRows(d.before.rows), d.added.count)
}

// examples counts rows, and keeps those whose texts come first in order. The old
// and the new version of a changed row usually start alike, so both are kept.
type examples struct {
	count int
	first []string
}

func (e *examples) add(columns []string, cells row) {
	e.count++

	parts := make([]string, len(cells))
	for i, cell := range cells {
		parts[i] = columns[i] + "=" + showCell(cell)
	}
	text := strings.Join(parts, " ")

	position, _ := slices.BinarySearch(e.first, text)
	e.first = slices.Insert(e.first, position, text)
	e.first = e.first[:min(len(e.first), shownRows)]
}

func showCell(cell []byte) string {
	switch {
	case bytes.Equal(cell, null):
		return "NULL"
	case len(cell) == len("0x")+64 && bytes.HasPrefix(cell, []byte("0x")):
		// Whole hashes would push the other values off the screen.
		return fmt.Sprintf("%s…%s", cell[:10], cell[len(cell)-4:])
	case utf8.RuneCount(cell) > shownRunes:
		return fmt.Sprintf("%.*s…", shownRunes, cell)
	default:
		return string(cell)
	}
}
