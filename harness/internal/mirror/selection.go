package mirror

import (
	"context"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// selection is what a mirror should hold.
type selection struct {
	// dataset is the same only for datasets of one nest that start at one block.
	dataset  string
	tables   []*indexer.Table
	entities []string
}

func (s selection) names() []string {
	names := slices.Clone(s.entities)
	for _, table := range s.tables {
		names = append(names, table.Name)
	}
	return names
}

// describe finds the chosen tables and entities in the dataset.
func (m *mirror) describe(ctx context.Context) (selection, error) {
	var wanted selection
	err := m.options.Source.With(ctx, func(snap *snapshot.Snapshot) error {
		wanted.dataset = fmt.Sprintf("%s/%d", snap.NestIdentity(), snap.From)
		m.result.Synthetic = snap.Provenance().Synthetic
		return nil
	})
	if err != nil {
		return wanted, err
	}

	all, err := m.reader.Tables(ctx)
	if err != nil {
		return wanted, err
	}

	var known []string
	for _, table := range all {
		known = append(known, table.Name)
		switch {
		case len(m.options.Tables) > 0 && !slices.Contains(m.options.Tables, table.Name):
		case table.IsEntity:
			wanted.entities = append(wanted.entities, table.Name)
		default:
			wanted.tables = append(wanted.tables, table)
		}
	}

	for _, name := range m.options.Tables {
		if !slices.Contains(known, name) {
			return wanted, fmt.Errorf("%w %.100q%s", indexer.ErrNoTable, name, userfile.Suggest(name, known))
		}
	}
	return wanted, nil
}
