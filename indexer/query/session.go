package query

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// The session's two databases have the same names in them.
const (
	shapes = "shapes"
	data   = "data"
)

// session is a DuckDB process that knows the dataset's tables and views.
type session struct {
	process duck.Instance
	scratch string
	// broken says why each view that could not be made was not, by lower-case name.
	broken         map[string]error
	viewFloatCasts []place
	freeText       map[string]bool
	entities       []snapshot.Entity
	// copies holds the Parquet files made of what is in the hot store, by table.
	copies map[string]*hotCopy
	// attached holds the statement that last defined each table, or ?setting, in the data database.
	attached map[string]string
}

func (e *Engine) startSession(ctx context.Context, schemas []*rows.Schema, entities []snapshot.Entity) (*session, error) {
	dir, err := filepath.Abs(e.source.Dir())
	if err != nil {
		return nil, err
	}
	// DuckDB would take some characters in the dataset's path for wildcards, so it reads through a link.
	_ = os.Symlink(filepath.Join(dir, segment.Folder), filepath.Join(e.scratch, segment.Folder)) // an earlier session may have made it
	process, err := duck.Start(e.limits.Memory)
	if err != nil {
		return nil, err
	}
	s := &session{process: process, scratch: e.scratch, broken: map[string]error{}, copies: map[string]*hotCopy{}, attached: map[string]string{}, freeText: freeTextColumns(schemas)}
	spill := filepath.Join(e.scratch, "spill")
	// With statistics, DuckDB would see that the shapes are empty and plan no scan.
	shapeSetup := "SET threads = 1; SET disabled_optimizers = 'statistics_propagation'; " + lockDown(e.limits, spill)
	dataSetup := lockDown(e.limits, spill, filepath.Join(dir, segment.Folder), e.scratch)
	if e.limits.Threads > 0 {
		dataSetup = fmt.Sprintf("SET threads = %d; ", e.limits.Threads) + dataSetup
	}
	shapeSetup, dataSetup = shapeSetup+datasetShape, dataSetup+datasetView(snapshot.Provenance{})
	for _, table := range schemas {
		shapeSetup += shapeTable(table) + userTable(table)
		dataSetup += dataTable(table, nil, "") + userTable(table)
	}
	for _, entity := range entities {
		if entity.Columns == nil {
			s.broken[strings.ToLower(entity.Name)] = entity.Err
			continue
		}
		shapeSetup += entityShape(entity.Entity) + userTable(&rows.Schema{Name: entity.Name})
		dataSetup += entityTable(entity.Entity, nil) + userTable(&rows.Schema{Name: entity.Name})
	}
	if _, err = s.ask(ctx, shapes, shapeSetup); err == nil {
		_, err = s.ask(ctx, data, dataSetup)
	}
	if err == nil && e.source.Nest != nil {
		err = s.addViews(ctx, e.source.Nest.Files())
	}
	if err != nil {
		process.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) ask(ctx context.Context, database, sql string, args ...string) ([][]duck.Value, error) {
	return s.process.Query(ctx, duck.Request{Database: database, SQL: sql, Args: args, MaxBytes: 256 << 20})
}

// attach points the plan's tables at the snapshot's rows.
func (s *session) attach(ctx context.Context, snap *snapshot.Snapshot, p *plan) error {
	wanted, filter := map[string]string{
		"?strict": fmt.Sprintf("SET VARIABLE %s = %t;", strictVariable, p.strict), "?dataset": datasetView(snap.Provenance()), "?negation": plainNegation,
	}, ""
	if p.negates {
		wanted["?negation"] += exactNegation
	}
	if snap.Next < snap.Unsealed {
		filter = fmt.Sprint("WHERE block_number < ", snap.Next)
	}
	for i, table := range snap.Schemas {
		scans, used := p.scans[table.Name]
		if !used {
			continue
		}
		var files []string
		for _, file := range needed(snap, table.Name, scans) {
			files = append(files, filepath.Join(s.scratch, segment.Folder, file.File))
		}
		unsealed, err := s.copyOf(table.Name).ofRows(snap, i)
		if err != nil {
			return err
		}
		wanted[table.Name] = dataTable(table, append(files, unsealed...), filter)
	}
	for _, entity := range s.entities {
		if _, used := p.scans[entity.Name]; used {
			files, err := s.copyOf(entity.Name).ofEntity(snap, entity.Entity)
			if err != nil {
				return err
			}
			wanted[entity.Name] = entityTable(entity.Entity, files)
		}
	}
	return s.define(ctx, wanted)
}

// define runs those of the statements that are not in force already. A failure ends the session.
func (s *session) define(ctx context.Context, wanted map[string]string) error {
	setup := ""
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[name] != s.attached[name] {
			setup, s.attached[name] = setup+wanted[name], wanted[name]
		}
	}
	if setup == "" {
		return nil
	}
	_, err := s.ask(ctx, data, setup)
	return err
}

// asText wraps the statement so that DuckDB spells out every value, exactly.
func (p *plan) asText() string {
	var casts, names []string
	for i, c := range p.columns {
		name := fmt.Sprintf("c%d", i)
		if names = append(names, name); c.isNested() {
			casts = append(casts, fmt.Sprintf("to_json(%[1]s)::VARCHAR AS %[1]s", name))
		} else if c.Type == "BLOB" {
			casts = append(casts, fmt.Sprintf("'0x' || lower(hex(%[1]s)) AS %[1]s", name))
		} else {
			casts = append(casts, fmt.Sprintf("%[1]s::VARCHAR AS %[1]s", name))
		}
	}
	return fmt.Sprintf("SELECT %s FROM query(%s) AS t(%s)", strings.Join(casts, ", "), quoteText(p.statement), strings.Join(names, ", "))
}

func (s *session) fetch(ctx context.Context, snap *snapshot.Snapshot, p *plan, limits Limits) ([][]duck.Value, error) {
	if err := s.attach(ctx, snap, p); err != nil {
		return nil, err
	}
	return s.process.Query(ctx, duck.Request{
		Database: data, SQL: fmt.Sprintf("%s LIMIT %d", p.asText(), limits.Rows+1), MaxRows: int(limits.Rows), MaxBytes: int(limits.Memory / 2),
	})
}

func (s *session) export(ctx context.Context, snap *snapshot.Snapshot, p *plan, file string) error {
	if err := s.attach(ctx, snap, p); err != nil {
		return err
	}
	_, err := s.ask(ctx, data, fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet, ROW_GROUP_SIZE 32768, PRESERVE_ORDER false)", p.asText(), quoteText(file)))
	return err
}
