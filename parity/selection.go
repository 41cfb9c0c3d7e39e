package parity

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// rowTaker receives a row with its row or line number. It may change the row, but not keep it.
type rowTaker func(row []string, place int) error

// rowReader passes on a reference's rows, each as the wanted columns in their order.
type rowReader func(want *selection, take rowTaker) error

// selection is the columns to take from a reference, and what reading it has shown.
type selection struct {
	// names are the wanted columns, as the reference should call them.
	names   []string
	columns []column
	key     []int
	// doubtful receives lines that may be rows or mere decoration, such as blank ones.
	doubtful func(row []string)

	// found says which of the wanted columns the reference has turned out to have.
	found []bool
	// widestHeader is the most columns that it was seen with. It is nil if it had no rows and no header.
	widestHeader []string
	// emptyIsNull is set by a reference that does not tell an empty text from NULL.
	emptyIsNull bool
}

func newSelection(names []string, columns []column, key []int) *selection {
	return &selection{names: names, columns: columns, key: key, found: make([]bool, len(names))}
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

// locate returns where each wanted column is among a reference's, or -1 if it is not there.
func (s *selection) locate(header []string) ([]int, error) {
	// A query may give two columns one name. Its own export then matches by position.
	sameHeader := slices.Equal(header, s.names)

	positions := make([]int, len(s.names))
	for i, name := range s.names {
		if sameHeader {
			positions[i] = i
			continue
		}

		matches := func(other string) bool { return other == name }
		if !slices.Contains(header, name) {
			matches = func(other string) bool { return fold(other) == fold(name) }
		}
		first := slices.IndexFunc(header, matches)
		if first >= 0 && slices.ContainsFunc(header[first+1:], matches) {
			return nil, fmt.Errorf("two columns could be %q; rename one", name)
		}
		positions[i] = first
	}
	return positions, nil
}

// use is locate for a header that rows will be read by. It notes which columns were found.
func (s *selection) use(header []string) ([]int, error) {
	positions, err := s.locate(header)
	if err != nil {
		return nil, err
	}

	for i, position := range positions {
		s.found[i] = s.found[i] || position >= 0
	}
	if len(header) > len(s.widestHeader) {
		s.widestHeader = slices.Clone(header)
	}
	return positions, nil
}

// useAll is use for a reference whose rows all have the same columns, so that a missing one is known at once.
func (s *selection) useAll(header []string) ([]int, error) {
	if len(header) == 0 {
		return nil, fmt.Errorf("it has no columns, and so not %q", s.names[0])
	}
	positions, err := s.use(header)
	if err != nil {
		return nil, err
	}
	return positions, s.checkComplete()
}

// checkComplete refuses a reference that lacks a column, since that column would go unchecked.
func (s *selection) checkComplete() error {
	missing := slices.Index(s.found, false)
	if missing < 0 || s.widestHeader == nil {
		return nil
	}
	name := s.names[missing]
	return fmt.Errorf("it has no column %q%s. Name the query's columns as the reference does, and select only those that it has",
		name, userfile.Suggest(name, s.widestHeader))
}

// keyWithin reports whether every key column is among the first fields of a row.
func (s *selection) keyWithin(positions []int, fields int) bool {
	return !slices.ContainsFunc(s.key, func(i int) bool { return positions[i] < 0 || positions[i] >= fields })
}
