package indexer

import (
	"context"

	"github.com/mynah-indexer/mynah/indexer/internal/feed"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// Table describes a table or an entity. It is shared, so it must not be changed.
type Table struct {
	Name    string
	Columns []Column
	// IsEntity says that rows are replaced and removed by their key, where a table's are added block by block.
	IsEntity bool
	// Key lists the positions in Columns of an entity's key.
	Key []int

	// txIndex and logIndex are the positions of the columns that order a block's rows, or -1.
	txIndex, logIndex int
}

// Column describes a column.
type Column struct {
	Name     string
	Type     rows.Type
	Nullable bool
	// SQLType is DuckDB's name for the type of an entity's column, such as DATE.
	// Values of the types that Type has no name for are text.
	SQLType string
}

// Tables describes the dataset's tables, and then its entities. An entity that has not been built yet has no columns.
func (r *Reader) Tables(ctx context.Context) ([]*Table, error) {
	var tables []*Table
	err := r.source.With(ctx, func(snap *snapshot.Snapshot) error {
		for _, schema := range snap.Schemas {
			tables = append(tables, describeTable(schema))
		}

		entities, err := snap.Entities()
		for _, entity := range entities {
			tables = append(tables, describeEntity(feed.ShapeOf(entity)))
		}
		return err
	})
	return tables, err
}

func describeTable(schema *rows.Schema) *Table {
	table := &Table{
		Name:     schema.Name,
		txIndex:  indexColumn(schema, "tx_index"),
		logIndex: indexColumn(schema, "log_index"),
	}
	for _, field := range schema.Fields {
		table.Columns = append(table.Columns, Column{Name: field.Name, Type: field.Type, Nullable: field.Nullable})
	}
	return table
}

// indexColumn returns the position of a column of integers, or -1. A function's parameter may have the same name.
func indexColumn(schema *rows.Schema, name string) int {
	i := schema.Index(name)
	if i < 0 || schema.Fields[i].Type != rows.Uint {
		return -1
	}
	return i
}

func describeEntity(shape *feed.Shape) *Table {
	table := describeTable(shape.Schema)
	table.IsEntity = true
	table.Key = shape.Key
	for i, name := range shape.SQLTypes {
		table.Columns[i].SQLType = name
	}
	return table
}
