package parity

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// rowReader passes on a reference's rows as the wanted columns, each with its row or line number.
type rowReader func(want *selection, take func(row []string, place int) error) error

// selection is the columns to take from a reference.
type selection struct {
	names []string // as the reference should call them
	kinds []kind
	keys  []int
	// resolved says which of the names the reference has turned out to have.
	resolved []bool
	seen     []string
	// blankIsNull is set by a format that cannot tell the two apart.
	blankIsNull bool
}

// fold makes "Block Number", "blockNumber" and "BLOCK_NUMBER" one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// locate returns where each wanted column is among a reference's, or -1.
func (s *selection) locate(header []string) (positions []int, err error) {
	for _, name := range s.names {
		matches := func(other string) bool { return other == name }
		if !slices.Contains(header, name) {
			matches = func(other string) bool { return fold(other) == fold(name) }
		}
		i := slices.IndexFunc(header, matches)
		if i >= 0 && slices.ContainsFunc(header[i+1:], matches) {
			return nil, fmt.Errorf("two columns could be %q; rename one", name)
		}
		positions = append(positions, i)
	}
	return positions, nil
}

func (s *selection) hasKeys(positions []int) bool {
	return !slices.ContainsFunc(s.keys, func(i int) bool { return positions[i] < 0 })
}

func (s *selection) note(header []string, positions []int) {
	for i, position := range positions {
		s.resolved[i] = s.resolved[i] || position >= 0
	}
	if len(header) > len(s.seen) {
		s.seen = slices.Clone(header)
	}
}

// settle refuses a reference that lacks a column, since that column would go unchecked.
func (s *selection) settle(c *comparison) error {
	c.blankIsNull = s.blankIsNull
	for i, name := range s.names {
		if !s.resolved[i] && s.seen != nil {
			return fmt.Errorf("it has no column %q%s. Name the query's columns as the reference does, and select only those that it has",
				name, userfile.Suggest(name, s.seen))
		}
	}
	return nil
}
