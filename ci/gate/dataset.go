package gate

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/parquet-go/parquet-go"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// kindTable completes the kinds of package query, which are those that a nest defines in SQL.
const kindTable query.Kind = "table"

// A relation is a table, view or entity: anything in a nest that has rows.
type relation struct {
	kind    query.Kind
	name    string
	columns []string
	// repeatable is false for a view that may give other rows each time, as one that calls now() does.
	repeatable bool
	// broken says that its SQL does not compile.
	broken bool
}

func (r relation) String() string { return string(r.kind) + " " + r.name }

// A dataset is a replay of the tape with one nest, open for SQL.
type dataset struct {
	dir     string
	nest    *nest.Nest
	summary segment.Summary
	engine  *query.Engine

	relations []relation
	// checks is how many SQL checks the nest has.
	checks int
	// known holds the baselines that have been computed, by the relation's name.
	known map[string]Baseline
}

func openDataset(dir string, n *nest.Nest, compiled []query.Compiled) (*dataset, error) {
	sealed, err := segment.Open(vfs.Default, dir)
	if err != nil {
		return nil, err
	}

	// With one thread, DuckDB meets the rows in one order on every machine. Sums of
	// floats, first(), list() and a LIMIT with no ORDER BY then always give the same.
	limits := query.DefaultLimits()
	limits.Threads = 1
	engine, err := query.New(snapshot.New(vfs.Default, dir, n), limits)
	if err != nil {
		return nil, err
	}

	d := &dataset{dir: dir, nest: n, summary: sealed.Summary(), engine: engine, known: map[string]Baseline{}}
	for _, table := range n.Tables {
		r := relation{kind: kindTable, name: table.Name, repeatable: true}
		for _, field := range table.Fields {
			r.columns = append(r.columns, field.Name)
		}
		d.relations = append(d.relations, r)
	}

	for _, c := range compiled {
		if c.Kind == query.KindCheck {
			d.checks++
			continue
		}

		r := relation{kind: c.Kind, name: c.Name, repeatable: c.Repeatable, broken: c.Err != nil}
		for _, column := range c.Columns {
			r.columns = append(r.columns, column.Name)
		}
		d.relations = append(d.relations, r)
	}
	return d, nil
}

func (d *dataset) close() {
	_ = d.engine.Close() // It only removes temporary files.
}

// byName returns the dataset's relations as a map.
func (d *dataset) byName() map[string]relation {
	all := map[string]relation{}
	for _, r := range d.relations {
		all[r.name] = r
	}
	return all
}

// A row has a text for each column, or null. Its cells are valid only until the next row is read.
type row [][]byte

// null stands for NULL in a row. It is not valid UTF-8, so no value can equal it.
var null = []byte{0xff}

// scan calls visit with every row of some of a relation's columns. The rows pass
// through a file, so there may be any number of them.
func (d *dataset) scan(ctx context.Context, r relation, columns []string, visit func(row)) error {
	if r.kind == kindTable && d.summary.Tables[r.name] == 0 {
		return nil
	}

	var quoted []string
	for _, column := range columns {
		quoted = append(quoted, query.QuoteName(column))
	}
	path, described, _, err := d.engine.Export(ctx, "SELECT "+strings.Join(quoted, ", ")+" FROM "+query.QuoteName(r.name))
	if err != nil {
		return err
	}

	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return readExport(file, described, visit)
}

func readExport(file *os.File, columns []query.Column, visit func(row)) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	opened, err := parquet.OpenFile(file, info.Size())
	if err != nil {
		return err
	}
	reader := parquet.NewReader(opened)
	defer reader.Close()

	batch := make([]parquet.Row, 256)
	cells := make(row, len(columns))
	for {
		count, err := reader.ReadRows(batch)
		for _, values := range batch[:count] {
			for i, value := range values {
				cells[i] = cellOf(value, columns[i])
			}
			visit(cells)
		}

		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// cellOf returns a value's text. A float is cut to ten digits, because processors
// and their mathematical libraries may disagree on the last ones.
func cellOf(value parquet.Value, column query.Column) []byte {
	if value.IsNull() {
		return null
	}

	text := value.ByteArray()
	if column.Type != "DOUBLE" && column.Type != "FLOAT" {
		return text
	}

	number, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return text
	}
	return strconv.AppendFloat(nil, number, 'g', 10, 64)
}

// A hasher hashes rows. The hashes are stored in users' files, so the way in which they are made must not change.
type hasher struct {
	buffer []byte
}

func (h *hasher) hash(cells row) uint64 {
	h.buffer = h.buffer[:0]
	for _, cell := range cells {
		h.buffer = binary.AppendUvarint(h.buffer, uint64(len(cell)))
		h.buffer = append(h.buffer, cell...)
	}

	sum := sha256.Sum256(h.buffer)
	return binary.BigEndian.Uint64(sum[:])
}
