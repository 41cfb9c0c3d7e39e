package parity

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// column says how the values of one column are compared.
type column struct {
	name      string
	kind      kind
	tolerance Tolerance
}

// describe sets up the columns and the key, and refuses a reference that names a column which the query lacks.
func (e *Expected) describe(described []query.Column, kinds []kind) error {
	var names []string
	for i, d := range described {
		tolerance, hasTolerance := e.ref.Tolerance[d.Name]
		if hasTolerance && kinds[i] != kindNumber {
			return fmt.Errorf("%s has a tolerance, but is no number", d.Name)
		}
		names = append(names, d.Name)
		e.columns = append(e.columns, column{name: d.Name, kind: kinds[i], tolerance: tolerance})
		e.theirNames = append(e.theirNames, cmp.Or(e.ref.Columns[d.Name], d.Name))
	}

	mentioned := slices.Collect(maps.Keys(e.ref.Columns))
	mentioned = slices.AppendSeq(mentioned, maps.Keys(e.ref.Tolerance))
	for _, known := range e.ref.Known {
		mentioned = slices.AppendSeq(mentioned, maps.Keys(known.Where))
	}
	for _, name := range mentioned {
		if !slices.Contains(names, name) {
			return noSuchColumn(name, names)
		}
	}

	var key []int
	for _, wanted := range e.ref.Key {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(wanted)) })
		if i < 0 {
			return noSuchColumn(wanted, names)
		}
		key = append(key, i)
	}
	e.layout = newLayout(len(names), key)
	return nil
}

func noSuchColumn(name string, names []string) error {
	return fmt.Errorf("the query has no column %q%s", name, userfile.Suggest(name, names))
}

// kindsOf goes by each column's type and, for text, by what its first values look like.
func kindsOf(described []query.Column, exportFile string) ([]kind, error) {
	const sampleRows = 1000
	seen := make([]map[kind]bool, len(described))
	for i := range seen {
		seen[i] = map[kind]bool{}
	}

	err := readExport(exportFile, len(described), func(row []string, place int) error {
		for i, value := range row {
			if value != null {
				seen[i][kindOfText(value)] = true
			}
		}
		if place >= sampleRows {
			return errEnough
		}
		return nil
	})
	if err != nil && !errors.Is(err, errEnough) {
		return nil, err
	}

	kinds := make([]kind, len(described))
	for i, d := range described {
		switch {
		case d.IsNumber():
			kinds[i] = kindNumber
		case d.Type == "BOOLEAN":
			kinds[i] = kindBool
		case d.Type == "DATE" || strings.HasPrefix(d.Type, "TIMESTAMP"):
			kinds[i] = kindTime
		case len(seen[i]) == 1 && seen[i][kindHex]:
			kinds[i] = kindHex
		case len(seen[i]) == 1 && seen[i][kindJSON]:
			kinds[i] = kindJSON
		}
	}
	return kinds, nil
}

func kindOfText(value string) kind {
	switch {
	case isHex(strings.ToLower(value)):
		return kindHex
	case looksLikeJSON(value) && json.Valid([]byte(value)):
		return kindJSON
	}
	return kindText
}

func looksLikeJSON(text string) bool {
	return strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{")
}
