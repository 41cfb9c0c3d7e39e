package query

import (
	"context"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Names returns names that a statement can use, for completing them: those of the attached datasets,
// of all tables and views, and of the columns of chain tables and entities. Some may be repeated.
func (e *Engine) Names(ctx context.Context) ([]string, error) {
	var names []string
	err := e.withSession(ctx, func(context.Context) error {
		for _, d := range e.session.datasets {
			names = append(names, d.names()...)
		}
		return nil
	})
	return names, err
}

func (d *dataset) names() []string {
	var names []string
	if d.schema != "" {
		names = append(names, d.schema)
	}
	for _, r := range d.relations {
		names = append(names, r.name)
	}

	for _, table := range d.tables {
		for _, f := range table.Fields {
			names = append(names, f.Name)
			if f.Type != rows.Wide {
				continue
			}
			for _, suffix := range nest.WideSuffixes {
				names = append(names, f.Name+suffix)
			}
		}
	}

	for _, e := range d.entities {
		for _, c := range e.Columns {
			names = append(names, c.Name)
		}
	}
	return names
}
