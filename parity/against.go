package parity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/reports"
)

// Runner compares queries with references.
type Runner struct {
	Engine *query.Engine
	// Files is the nest's. Files are read and commands run only for a folder on disk.
	Files nest.Files
	// Transport reaches subgraphs, and Env is added to commands' environment.
	Transport http.RoundTripper
	Env       []string
}

func (r Runner) reader(ctx context.Context, ref Reference, asOf uint64) (read rowReader, from string) {
	dir, onDisk := r.Files.(nest.Dir)
	switch {
	case ref.GraphQL != "":
		return subgraph{r.Transport, ref, asOf}.reader(ctx), "the subgraph"
	case !onDisk:
		return nil, ""
	case ref.File != "":
		return fileReader(dir.Path(ref.File)), dir.Path(ref.File)
	}
	return commandReader(ctx, string(dir), ref.Command, r.Env), "the output of " + ref.Command[0]
}

// Compare holds a query's rows against a reference's.
func (r Runner) Compare(ctx context.Context, ref Reference) (check reports.Check, err error) {
	name := "parity with " + ref.Name
	if read, _ := r.reader(ctx, ref, 0); read == nil {
		return reports.Check{Name: name, Status: reports.Unclear, Summary: "not compared: a nest from a tape may run no command and read no file; give the nest's folder with --dir"}, nil
	}
	file, described, provenance, err := r.Engine.Export(ctx, ref.Query)
	if err != nil {
		return check, fmt.Errorf("%s: %w", name, err)
	}
	c, want, err := prepare(ref, described, file)
	if err != nil {
		return check, fmt.Errorf("%w with %s: %w", ErrInput, ref.Name, err)
	}
	parts, err := newPartitions()
	if err != nil {
		return check, err
	}
	defer parts.file.Close()
	load := func(side int) func([]string, int) error {
		return func(row []string, place int) (err error) {
			for i := range row {
				if row[i], err = normalize(c.columns[i].kind, row[i]); err != nil {
					return fmt.Errorf("row %d, column %s: %w", place, want.names[i], err)
				}
			}
			if place%4096 == 0 && ctx.Err() != nil {
				return unfinished{context.Cause(ctx)}
			}
			if err := parts.add(c, side, row); err != nil {
				return unfinished{err}
			}
			return nil
		}
	}
	if err := readExport(file, len(c.columns), load(0)); err != nil {
		return check, err
	}
	read, from := r.reader(ctx, ref, provenance.AsOf)
	err = read(want, load(1))
	if _, stopped := errors.AsType[unfinished](err); stopped {
		return check, fmt.Errorf("%s: %w", name, err)
	} else if err = cmp.Or(err, want.settle(c)); err != nil {
		return check, fmt.Errorf("%w with %s: %w", ErrInput, from, err)
	}
	if err := parts.compare(c); err != nil {
		return check, err
	}
	return c.check(name), nil
}

// unfinished is a failure that is not the reference's fault, or may pass.
type unfinished struct{ error }

func (u unfinished) Unwrap() error { return u.error }

func prepare(ref Reference, described []query.Column, export string) (*comparison, *selection, error) {
	columns, names := make([]column, len(described)), make([]string, len(described))
	want := &selection{resolved: make([]bool, len(described))}
	kinds, err := kindsOf(described, export)
	if err != nil {
		return nil, nil, err
	}
	for i, d := range described {
		columns[i], names[i] = column{name: d.Name, kind: kinds[i], tolerance: ref.Tolerance[d.Name]}, d.Name
		want.names = append(want.names, cmp.Or(ref.Columns[d.Name], d.Name))
		if _, has := ref.Tolerance[d.Name]; has && kinds[i] != kindNumber {
			return nil, nil, fmt.Errorf("%s has a tolerance, but is no number", d.Name)
		}
	}
	mentioned := slices.Concat(slices.Collect(maps.Keys(ref.Columns)), slices.Collect(maps.Keys(ref.Tolerance)))
	for _, known := range ref.Known {
		mentioned = slices.AppendSeq(mentioned, maps.Keys(known.Where))
	}
	for _, key := range ref.Key {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, strings.TrimSpace(key)) })
		if want.keys = append(want.keys, i); i < 0 {
			mentioned = append(mentioned, key)
		}
	}
	for _, name := range mentioned {
		if !slices.Contains(names, name) {
			return nil, nil, fmt.Errorf("the query has no column %q%s", name, userfile.Suggest(name, names))
		}
	}
	want.kinds = kinds
	return newComparison(columns, want.keys, ref.Known), want, nil
}

// kindsOf goes by each column's type and, for text, by what its first values look like.
func kindsOf(described []query.Column, export string) ([]kind, error) {
	const enough = 1000
	kinds, hex, lists, others := make([]kind, len(described)), make([]int, len(described)), make([]int, len(described)), make([]int, len(described))
	err := readExport(export, len(described), func(row []string, place int) error {
		for i, value := range row {
			switch {
			case value == null:
			case isHex(strings.ToLower(value)):
				hex[i]++
			case strings.IndexAny(value, "[{") == 0 && json.Valid([]byte(value)):
				lists[i]++
			default:
				others[i]++
			}
		}
		if place >= enough {
			return errEnough
		}
		return nil
	})
	for i, d := range described {
		switch {
		case d.IsNumber():
			kinds[i] = kindNumber
		case d.Type == "BOOLEAN":
			kinds[i] = kindBool
		case d.Type == "DATE" || strings.HasPrefix(d.Type, "TIMESTAMP"):
			kinds[i] = kindTime
		case others[i]+lists[i] == 0 && hex[i] > 0:
			kinds[i] = kindHex
		case others[i]+hex[i] == 0 && lists[i] > 0:
			kinds[i] = kindJSON
		}
	}
	if errors.Is(err, errEnough) {
		err = nil
	}
	return kinds, err
}
