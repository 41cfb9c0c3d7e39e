package query

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// compiler compiles text that belongs to one dataset, whose tables it can name without a schema.
// It is the rewriter's Database, and lives only as long as the context.
type compiler struct {
	ctx     context.Context
	session *session
	home    *dataset
	// inView says that the text is a view's, and so is compiled only once.
	inView bool
}

func (c *compiler) Ask(sql string, args ...string) ([][]duck.Value, error) {
	return c.session.probe(c.ctx, sql, args...)
}

func (c *compiler) TableNames() []string {
	var names []string
	for _, d := range c.session.datasets {
		for _, r := range d.relations {
			names = append(names, d.qualified(r.name))
		}
	}
	slices.Sort(names)
	return names
}

func (c *compiler) Table(schema, name string) (*rewrite.Table, error) {
	d := c.datasetOf(schema)
	if d == nil || d.relations[strings.ToLower(name)] == nil {
		return nil, nil
	}
	return c.session.define(c.ctx, d, d.relations[strings.ToLower(name)])
}

func (c *compiler) datasetOf(schema string) *dataset {
	switch schema = strings.ToLower(schema); schema {
	case "":
		return c.home
	case "main", "memory":
		return c.session.datasets[0]
	}

	i := slices.IndexFunc(c.session.datasets, func(d *dataset) bool { return d.schema == schema })
	if i < 0 {
		return nil
	}
	return c.session.datasets[i]
}

// catalogName matches the schemas, views and functions through which a statement can list DuckDB's tables.
var catalogName = regexp.MustCompile(`(?i)^(information_schema$|stored$|(duckdb|sqlite)_(columns|views|tables|master|schema)$|pg_)`)

// listsTables reports whether a part of a syntax tree reads DuckDB's catalog.
func listsTables(n node) bool {
	switch n.Text("type") {
	case "BASE_TABLE":
		return catalogName.MatchString(n.Text("schema_name")) || catalogName.MatchString(n.Text("table_name"))
	case "TABLE_FUNCTION":
		return catalogName.MatchString(n.Child("function").Text("function_name"))
	case "SHOW_REF":
		return n.Child("query") == nil && !strings.EqualFold(n.Text("table_name"), `"tables"`)
	}
	return false
}

// defineAll defines every relation that can be defined.
func (s *session) defineAll(ctx context.Context) error {
	for _, d := range s.datasets {
		for _, name := range slices.Sorted(maps.Keys(d.relations)) {
			if _, err := s.define(ctx, d, d.relations[name]); err != nil && !leavesSessionIntact(err) {
				return err
			}
		}
	}
	return nil
}

// define tells DuckDB of a relation, unless it has been told already. One that cannot be defined fails only the statements that use it.
func (s *session) define(ctx context.Context, d *dataset, r *relation) (*rewrite.Table, error) {
	if r.table != nil || r.err != nil {
		return r.table, r.err
	}
	if r.isBeingDefined {
		return nil, mistakef(noPosition, "%s is defined in terms of itself", r.name)
	}

	r.isBeingDefined = true
	r.table, r.err = s.defineAnew(ctx, d, r)
	r.isBeingDefined = false

	if r.table != nil {
		r.table.Schema = d.schema
	}
	return r.table, r.err
}

func (s *session) defineAnew(ctx context.Context, d *dataset, r *relation) (*rewrite.Table, error) {
	if r.clash != nil {
		return nil, &refusal{cause: d.clashError(r)}
	}

	switch r.kind {
	case chainTable:
		return s.defineChainTable(ctx, d, r)
	case entityTable:
		return s.defineEntity(ctx, d, r)
	case csvTable:
		return s.defineCSV(ctx, d, r)
	case viewRelation:
		return s.defineView(ctx, d, d.views[r.index])
	}

	var columns []rewrite.Column
	for _, name := range []string{"from_block", "sealed_through", "as_of_block"} {
		columns = append(columns, rewrite.Column{Name: name, Type: "UBIGINT"})
	}
	return s.defineStored(ctx, d, r, columns)
}

// clashError describes a view or CSV file whose name is taken. Reading either of the two might be a silent mistake.
func (d *dataset) clashError(r *relation) error {
	err := &userfile.Error{Err: fmt.Errorf("a table or view named %s already exists", r.name)}
	switch r.kind {
	case viewRelation:
		err.File = d.views[r.index].file
		err.Line = d.views[r.index].line
	case csvTable:
		err.File = d.nest.Files().Path(d.csvFiles[r.index])
	}
	return err
}

// meanings gives what each type of stored column stands for.
var meanings = map[rows.Type]rewrite.Meaning{
	rows.Wide:    rewrite.Wide,
	rows.Decimal: rewrite.Decimal,
	rows.Address: rewrite.Hex,
	rows.Hex:     rewrite.Hex,
	rows.Bool:    rewrite.Bool,
	rows.JSON:    rewrite.JSON,
}

func (s *session) defineChainTable(ctx context.Context, d *dataset, r *relation) (*rewrite.Table, error) {
	table := d.tables[r.index]
	parameterTypes := d.parameterTypes(table)

	var columns []rewrite.Column
	for i, f := range table.Fields {
		c := rewrite.Column{Name: f.Name, Type: sqlType(f.Type), Meaning: meanings[f.Type], Origin: d.qualified(table.Name) + "." + f.Name}
		switch {
		case f.Name == "block_timestamp":
			c.Meaning = rewrite.Seconds
		case f.Type == rows.JSON:
			c.ABI = parameterTypes[i]
		}
		columns = append(columns, c)
	}
	return s.defineStored(ctx, d, r, columns)
}

func (s *session) defineEntity(ctx context.Context, d *dataset, r *relation) (*rewrite.Table, error) {
	e := d.entities[r.index]
	if e.Columns == nil && errors.Is(e.Err, snapshot.ErrUnavailable) {
		return nil, e.Err
	}
	if e.Columns == nil {
		return nil, &refusal{cause: e.Err}
	}

	// The store keeps only the columns' SQL types. What they stand for follows from the entity's statement.
	columns := make([]rewrite.Column, len(e.Columns))
	for i, c := range e.Columns {
		columns[i] = rewrite.Column{Name: c.Name, Type: c.Type}
	}
	c := &compiler{ctx: ctx, session: s, home: d, inView: true}
	rewritten, err := c.rewrite(d.nest.Entities[r.index].SQL, nil)
	if err != nil {
		return nil, locateInStatement(err, "")
	}
	rewritten.Describe(columns)

	for i := range columns {
		columns[i].Meaning = storedMeaning(e.Columns[i], columns[i].Meaning)
	}
	return s.defineStored(ctx, d, r, columns)
}

// storedMeaning reconciles the meaning of an entity's column with the type that it is stored
// with. They differ only if an earlier version of mynah built the entity.
func storedMeaning(stored hot.EntityColumn, meaning rewrite.Meaning) rewrite.Meaning {
	switch {
	case meaning != rewrite.Big:
		return meaning
	case stored.Numeric:
		return rewrite.Decimal
	}
	return rewrite.MeaningOfType(stored.Type)
}

// defineStored defines a table in the stored schema, and the view over it that statements use.
func (s *session) defineStored(ctx context.Context, d *dataset, r *relation, columns []rewrite.Column) (*rewrite.Table, error) {
	t := &storedTable{name: d.qualified(r.name), dataset: d, relation: r, columns: columns}
	t.copy.prefix = fmt.Sprintf("%s/copy-%d", s.scratch, len(s.stored))
	s.stored[t.name] = t

	visible := t.visibleColumns()
	if s.purpose == rewrite.ToCompile {
		// An entity reads the companions of a wide column itself, so here they are plain columns.
		_, err := s.ask(ctx, shapes, emptyTable(d.sqlName(r.name), visible, false))
		return &rewrite.Table{Columns: visible}, err
	}

	forShapes := emptyTable(t.sqlName(), columns, true) + t.visibleView()
	forData := t.over(nil, "") + t.visibleView()
	if err := s.defineInBoth(ctx, forShapes, forData); err != nil {
		return nil, err
	}
	return &rewrite.Table{Columns: visible}, nil
}
