package parity

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/reports"
)

// maxCheckRows is how many wrong rows a failed check shows.
const maxCheckRows = 10

// Checks runs each checks/NAME.sql of a nest, and compares its rows with
// checks/expected/NAME.json. With update, it first writes those files.
//
// A check that cannot be run is reported like any other, and the rest still run.
// The error is set only if the checks cannot be listed or ctx has ended.
func Checks(ctx context.Context, engine *query.Engine, files nest.Files, update bool) ([]reports.Check, error) {
	sqlFiles, err := files.List("checks", ".sql")
	if err != nil {
		return nil, err
	}
	expectedFiles, err := files.List("checks/expected", ".json")
	if err != nil {
		return nil, err
	}
	unused := map[string]bool{}
	for _, file := range expectedFiles {
		unused[file] = true
	}

	var checks []reports.Check
	for _, sqlFile := range sqlFiles {
		name := baseName(sqlFile)
		c := sqlCheck{
			name:         "check " + name,
			files:        files,
			sqlFile:      sqlFile,
			expectedFile: "checks/expected/" + name + ".json",
		}

		check, err := c.run(ctx, engine, update)
		if ctx.Err() != nil {
			return checks, context.Cause(ctx)
		}
		if err != nil {
			check = Broken(c.name, err)
		}
		checks = append(checks, check)
		delete(unused, c.expectedFile)
	}

	// Such a file is left by a check that was renamed or deleted, and looks as if it were still checked.
	for _, file := range slices.Sorted(maps.Keys(unused)) {
		checks = append(checks, reports.Check{
			Name:    "check " + baseName(file),
			Status:  reports.Unclear,
			Summary: fmt.Sprintf("not run: there is no checks/%s.sql; add it, or delete %s", baseName(file), files.Path(file)),
		})
	}
	return checks, nil
}

// baseName returns a file's name without its folder and extension.
func baseName(file string) string { return strings.TrimSuffix(path.Base(file), path.Ext(file)) }

// Broken reports a check that ended in an error. A mistake in the nest fails the
// check. Anything else, such as a time limit, leaves it unclear.
func Broken(name string, err error) reports.Check {
	_, inUserFile := errors.AsType[*userfile.Error](err)
	if inUserFile || errors.Is(err, query.ErrStatement) || errors.Is(err, snapshot.ErrFaulted) {
		return reports.Judge(name, "", strings.Split(err.Error(), "\n"))
	}
	return reports.Check{Name: name, Status: reports.Unclear, Summary: err.Error()}
}

// sqlCheck is one statement and the file of the rows that it must give.
type sqlCheck struct {
	name         string
	files        nest.Files
	sqlFile      string
	expectedFile string
}

func (c sqlCheck) run(ctx context.Context, engine *query.Engine, update bool) (reports.Check, error) {
	statement, err := c.files.Read(c.sqlFile)
	if err != nil {
		return reports.Check{}, err
	}
	result, err := engine.Query(ctx, string(statement))
	if err != nil {
		return reports.Check{}, fmt.Errorf("%s: %w", c.files.Path(c.sqlFile), err)
	}
	got := append(result.AppendJSON(nil), '\n')

	expected, err := c.files.Read(c.expectedFile)
	absent := errors.Is(err, fs.ErrNotExist)
	_, onDisk := c.files.(nest.Dir)
	switch {
	case absent && len(result.Rows) == 0:
		// A check without a file expects no rows, so there is nothing to write.
		expected = got
	case update && onDisk:
		if err := writeFile(c.files.Path(c.expectedFile), got); err != nil {
			return reports.Check{}, err
		}
		expected = got
	case absent:
		expected = []byte("[]")
	case err != nil:
		return reports.Check{}, err
	}

	problems, err := differingRows(result.Columns, got, expected)
	if err != nil {
		return reports.Check{}, &userfile.Error{
			File: c.files.Path(c.expectedFile),
			Err:  fmt.Errorf("expected a JSON array of objects: %w", err),
		}
	}
	return reports.Judge(c.name, fmt.Sprintf("%d rows, as expected", len(result.Rows)), problems), nil
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// differingRows compares two JSON arrays of rows in any order, since SQL promises none unless asked.
func differingRows(columns []query.Column, gotJSON, expectedJSON []byte) ([]string, error) {
	got, err := normalizedRows(columns, gotJSON)
	if err != nil {
		return nil, err
	}
	expected, err := normalizedRows(columns, expectedJSON)
	if err != nil {
		return nil, err
	}

	surplus := map[string]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range expected {
		surplus[row]--
	}
	maps.DeleteFunc(surplus, func(_ string, count int) bool { return count == 0 })
	if len(surplus) == 0 {
		return nil, nil
	}

	problems := []string{fmt.Sprintf("it gave %d rows, which are not the %d expected", len(got), len(expected))}
	wrong := slices.Sorted(maps.Keys(surplus))
	for _, row := range wrong[:min(len(wrong), maxCheckRows)] {
		label := "missing"
		if surplus[row] > 0 {
			label = "unexpected"
		}
		problems = append(problems, fmt.Sprintf("%s: %.500s", label, row))
	}
	return problems, nil
}

// normalizedRows returns each object of a JSON array in its one spelling.
func normalizedRows(columns []query.Column, array []byte) ([]string, error) {
	decoder := json.NewDecoder(bytes.NewReader(array))
	decoder.UseNumber()
	var objects []map[string]any
	if err := decoder.Decode(&objects); err != nil {
		return nil, err
	}

	rows := make([]string, len(objects))
	for i, object := range objects {
		for _, column := range columns {
			// A sum of floats varies in its last digits with the order of addition.
			number, isNumber := object[column.Name].(json.Number)
			if isNumber && (column.Type == "DOUBLE" || column.Type == "FLOAT") {
				value, _ := number.Float64() // One that is out of range becomes infinite.
				object[column.Name] = json.Number(fmt.Sprintf("%.10g", value))
			}
		}
		rows[i] = normalizeJSON(jsonValue(object))
	}
	return rows, nil
}
