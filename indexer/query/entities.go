package query

import (
	"context"
	"fmt"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// entitySchema is that of an entity's copy in Parquet.
func entitySchema(e hot.Entity) *rows.Schema {
	schema := &rows.Schema{Name: e.Name}
	for i := range e.Columns {
		schema.Fields = append(schema.Fields, rows.Field{Name: fmt.Sprint("c", i), Type: rows.JSON, Nullable: true})
	}
	return schema
}

func entityShape(e hot.Entity) string {
	var columns []string
	for _, c := range e.Columns {
		mark := ""
		if c.Numeric {
			mark = " COLLATE " + numericMark
		}
		columns = append(columns, QuoteName(c.Name)+" "+c.Type+mark)
	}
	return fmt.Sprintf("CREATE TABLE %s (%s);", baseName(e.Name), strings.Join(columns, ", "))
}

func entityTable(e hot.Entity, files []string) string {
	var columns []string
	for i, c := range e.Columns {
		columns = append(columns, fmt.Sprintf("c%d::%s AS %s", i, c.Type, QuoteName(c.Name)))
	}
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS SELECT %s FROM %s;", baseName(e.Name), strings.Join(columns, ", "), readFiles(entitySchema(e), files))
}

// alignWithEntities ends a snapshot at the block that the entities in use have reached,
// so that all of an answer is as of one block.
func alignWithEntities(s *snapshot.Snapshot, p *plan, entities []snapshot.Entity) error {
	first := ""
	for _, e := range entities {
		switch _, used := p.scans[e.Name]; {
		case !used:
		case e.Err != nil:
			return e.Err
		case first != "" && e.Next != s.Next:
			return fmt.Errorf("entity %s %w beside %s: one of them is still being built", e.Name, snapshot.ErrUnavailable, first)
		default:
			first, s.Next = e.Name, e.Next
		}
	}
	return nil
}

// Bound is a statement as DuckDB understands it.
type Bound struct {
	Plan    duck.Node
	Columns []Column
}

// Bind has DuckDB parse a statement and work out its types, over tables in which the columns beside a wide integer are plain ones.
func Bind(ctx context.Context, schemas []*rows.Schema, statement string) (b Bound, err error) {
	limits := DefaultLimits()
	process, err := duck.Start(limits.Memory)
	if err != nil {
		return b, err
	}
	defer process.Close()
	s, setup := &session{process: process, freeText: freeTextColumns(schemas)}, "SET threads = 1; "+lockDown(limits, "")
	for _, table := range schemas {
		var columns []string
		for _, f := range table.Fields {
			columns = append(columns, QuoteName(f.Name)+" "+sqlType(f.Type))
		}
		for _, f := range table.Fields {
			for i := 0; f.Type == rows.Wide && i < len(nest.WideSuffixes); i++ {
				columns = append(columns, QuoteName(f.Name+nest.WideSuffixes[i])+[]string{" BIGNUM", " DECIMAL(38,0)", " BOOLEAN"}[i])
			}
		}
		setup += fmt.Sprintf("CREATE TABLE %s (%s);", QuoteName(table.Name), strings.Join(columns, ", "))
	}
	statement = quoteBigLiterals(statement)
	if _, err = s.ask(ctx, shapes, setup); err == nil {
		_, err = s.parse(ctx, statement)
	}
	if err == nil {
		b.Plan, err = s.serialize(ctx, "json_serialize_plan(?::VARCHAR, optimize := false", statement)
	}
	if err != nil {
		return b, err
	}
	b.Plan = b.Plan.List("plans")[0]
	b.Columns, err = s.describe(ctx, statement)
	return b, err
}
