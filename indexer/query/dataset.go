package query

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// datasetState is what one statement sees of a dataset and its nest. It is read anew for every statement.
type datasetState struct {
	// schema is the SQL schema of its tables. It is empty for the engine's own dataset.
	schema string
	dir    string
	// nest may be nil, and so may snap if the session only compiles.
	nest *nest.Nest
	snap *snapshot.Snapshot

	tables   []*rows.Schema
	entities []snapshot.Entity
	views    []view
	// csvFiles holds the names within the nest of its tables/*.csv.
	csvFiles []string
	// definitions is a hash of the entities, views and CSV files.
	definitions string
}

func readState(named namedSource, snap *snapshot.Snapshot) (datasetState, error) {
	entities, err := snap.Entities()
	if err != nil {
		return datasetState{}, err
	}

	state := datasetState{
		schema:   named.schema,
		dir:      named.source.Dir(),
		nest:     named.source.Nest,
		snap:     snap,
		tables:   snap.Schemas,
		entities: entities,
	}
	err = state.readFiles()
	return state, err
}

// readFiles reads the nest's views and lists its CSV files, so that a change to them takes effect with no restart.
func (d *datasetState) readFiles() error {
	if d.nest == nil {
		return nil
	}
	files := d.nest.Files()

	var err error
	d.views, err = readViews(files)
	if err != nil {
		return err
	}
	d.csvFiles, err = files.List(csvFolder, ".csv")
	if err != nil {
		return err
	}

	hash := sha256.New()
	for _, e := range d.entities {
		fmt.Fprintln(hash, e.Definition, e.Columns)
	}
	for _, v := range d.views {
		fmt.Fprintf(hash, "%#v\n", v)
	}
	for _, name := range d.csvFiles {
		// A CSV file may be large, so it is not read to see whether it has changed. Those in a tape never do.
		fmt.Fprintln(hash, name)
		if info, err := os.Stat(files.Path(name)); err == nil {
			fmt.Fprintln(hash, info.Size(), info.ModTime().UnixNano())
		}
	}
	d.definitions = fmt.Sprintf("%x", hash.Sum(nil))
	return nil
}

// stem returns a file's name without its folder and extension.
func stem(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

// dataset is a datasetState with what a session has defined of it.
type dataset struct {
	datasetState
	// segments is the path by which DuckDB reads the segments' folder.
	segments string
	// relations holds, by lower-case name, everything that a statement can name.
	relations map[string]*relation
}

// relationKind says where a relation's rows come from.
type relationKind int

const (
	chainTable relationKind = iota
	entityTable
	csvTable
	viewRelation
	rangeTable
)

// rangeTableName names the table that tells a statement which blocks it sees.
const rangeTableName = "_dataset"

// relation is a table or a view, which is defined in DuckDB when it is first used.
type relation struct {
	name string
	kind relationKind
	// index is its position in the dataset's list of its kind.
	index int
	// clash, if set, is another relation of the same name.
	clash *relation

	isBeingDefined bool
	// Once it has been defined or has failed to be, one of these is set.
	table *rewrite.Table
	err   error
}

func newDataset(state datasetState) *dataset {
	d := &dataset{datasetState: state, relations: make(map[string]*relation, len(state.tables))}
	add := func(name string, kind relationKind, index int) {
		key := strings.ToLower(name)
		d.relations[key] = &relation{name: name, kind: kind, index: index, clash: d.relations[key]}
	}

	add(rangeTableName, rangeTable, 0)
	for i, table := range state.tables {
		add(table.Name, chainTable, i)
	}
	for i, e := range state.entities {
		add(e.Name, entityTable, i)
	}
	for i, file := range state.csvFiles {
		add(stem(file), csvTable, i)
	}
	for i, v := range state.views {
		add(v.name, viewRelation, i)
	}
	return d
}

// qualified returns the name by which a statement over the engine's own dataset refers to a relation.
func (d *dataset) qualified(name string) string {
	if d.schema == "" {
		return name
	}
	return d.schema + "." + name
}

// sqlName is qualified, quoted for SQL.
func (d *dataset) sqlName(name string) string {
	if d.schema == "" {
		return QuoteName(name)
	}
	return QuoteName(d.schema) + "." + QuoteName(name)
}

// parameterTypes returns the ABI types of a table's columns, by position. Those that are not known are absent.
func (d *dataset) parameterTypes(table *rows.Schema) map[int]*abi.Type {
	types := map[int]*abi.Type{}
	if d.nest == nil {
		return types
	}

	for _, source := range d.nest.Sources {
		for _, decoded := range slices.Concat(source.Events, source.Functions) {
			if decoded.Table != table {
				continue
			}
			for i, input := range decoded.Inputs {
				types[decoded.First+i] = input.Type
			}
		}
	}
	return types
}
