package feed

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// Shape describes an entity as a table. The hot store keeps an entity's values
// as text, and Shape turns them into the same typed columns that tables have.
type Shape struct {
	Schema *rows.Schema
	// SQLTypes has DuckDB's name for the type of each column.
	SQLTypes []string
	// Key lists the positions of the columns that tell the rows apart.
	Key []int
	// Block is the last block that the entity has had.
	Block uint64
}

// ShapeOf describes an entity. One that has not been built yet has no columns.
func ShapeOf(entity snapshot.Entity) *Shape {
	shape := &Shape{Block: max(entity.Next, 1) - 1}
	var fields []rows.Field
	for _, column := range entity.Columns {
		fields = append(fields, rows.Field{Name: column.Name, Type: typeOf(column), Nullable: true})
		shape.SQLTypes = append(shape.SQLTypes, column.Type)
	}
	shape.Schema = rows.NewSchema(entity.Name, fields)

	for _, name := range entity.Key {
		i := slices.IndexFunc(fields, func(field rows.Field) bool { return strings.EqualFold(field.Name, name) })
		if i >= 0 {
			shape.Key = append(shape.Key, i)
		}
	}
	return shape
}

func typeOf(column hot.EntityColumn) rows.Type {
	switch column.Type {
	case "BOOLEAN":
		return rows.Bool
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT":
		return rows.Int
	case "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT":
		return rows.Uint
	case "HUGEINT", "UHUGEINT", "BIGNUM", "DECIMAL(38,0)":
		return rows.Wide
	}

	if column.Numeric || strings.HasPrefix(column.Type, "DECIMAL") {
		return rows.Decimal
	}
	return rows.String
}

func (s *Shape) newUpdate() Event {
	return Event{Kind: Update, Block: s.Block, Entity: s, Set: rows.NewTable(s.Schema), Removed: rows.NewTable(s.Schema)}
}

// addKey appends a row that has the values of a key, and NULL in its other columns.
func (s *Shape) addKey(table *rows.Table, key []byte) error {
	values, err := hot.KeyCells(key)
	if err != nil {
		return err
	}
	if len(values) != len(s.Key) {
		return fmt.Errorf("entity %s: a stored key does not fit its columns", s.Schema.Name)
	}

	cells := make([][]byte, len(s.Schema.Fields))
	for i, column := range s.Key {
		cells[column] = values[i]
	}
	return s.addRow(table, cells)
}

func (s *Shape) addRow(table *rows.Table, cells [][]byte) error {
	if len(cells) != len(s.Schema.Fields) {
		return fmt.Errorf("entity %s: a stored row does not fit its columns", s.Schema.Name)
	}

	for i, cell := range cells {
		if err := addCell(&table.Columns[i], s.Schema.Fields[i].Type, cell); err != nil {
			return fmt.Errorf("entity %s: %w", s.Schema.Name, err)
		}
	}
	return nil
}

func addCell(column *rows.Column, kind rows.Type, cell []byte) error {
	switch {
	case cell == nil:
		column.AddNull()
	case kind == rows.Bool:
		column.AddBool(string(cell) == "true")
	case kind == rows.Int:
		number, err := strconv.ParseInt(string(cell), 10, 64)
		column.AddWord(uint64(number))
		return err
	case kind == rows.Uint:
		number, err := strconv.ParseUint(string(cell), 10, 64)
		column.AddWord(number)
		return err
	default:
		column.AddText(cell)
	}
	return nil
}
