package query

import (
	"context"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query/csvtable"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
)

// csvFolder is the folder of a nest in which each CSV file is a table.
const csvFolder = "tables"

// TableNames lists the tables that a nest has as CSV files, without reading them.
func TableNames(n *nest.Nest) ([]string, error) {
	files, err := n.Files().List(csvFolder, ".csv")
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = stem(file)
	}
	return names, err
}

// defineCSV reads a CSV file, and copies it to Parquet for as long as the session lasts.
func (s *session) defineCSV(ctx context.Context, d *dataset, r *relation) (*rewrite.Table, error) {
	files := d.nest.Files()
	name := d.csvFiles[r.index]

	text, err := files.Read(name)
	if err != nil {
		return nil, &refusal{cause: err}
	}
	parsed, err := csvtable.Read(files.Path(name), text)
	if err != nil {
		return nil, &refusal{cause: err}
	}

	var columns []rewrite.Column
	for _, c := range parsed.Columns {
		column := rewrite.Column{Name: c.Name, Type: c.Type, Meaning: rewrite.MeaningOfType(c.Type)}
		if c.IsHex {
			column.Meaning = rewrite.Hex
		}
		columns = append(columns, column)
	}
	table, err := s.defineStored(ctx, d, r, columns)
	if err != nil || !s.hasRows() {
		return table, err
	}

	stored := s.stored[d.qualified(r.name)]
	return table, copyRows(&stored.copy, parsed)
}

func copyRows(to *parquetCopy, from *csvtable.Table) error {
	pending := newTextTable(len(from.Columns))
	cells := make([][]byte, len(from.Columns))

	for _, row := range from.Rows {
		for i, cell := range row {
			cells[i] = nil
			if cell != "" {
				cells[i] = []byte(cell)
			}
		}
		if err := to.addText(pending, cells); err != nil {
			return err
		}
	}
	return to.keep(pending)
}
