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
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/reports"
)

// Checks runs a nest's checks/*.sql against checks/expected/<name>.json. With
// update it writes those files instead.
func Checks(ctx context.Context, engine *query.Engine, files nest.Files, update bool) (checks []reports.Check, err error) {
	names, err := files.List("checks", ".sql")
	for _, file := range names {
		name := strings.TrimSuffix(path.Base(file), path.Ext(file))
		statement, err := files.Read(file)
		if err != nil {
			return nil, err
		}
		result, err := engine.Query(ctx, string(statement))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", files.Path(file), err)
		}
		expectedFile, got := "checks/expected/"+name+".json", append(result.AppendJSON(nil), '\n')
		expected, err := files.Read(expectedFile)
		absent := errors.Is(err, fs.ErrNotExist)
		if absent {
			expected, err = []byte("[]"), nil
		}
		if _, onDisk := files.(nest.Dir); update && onDisk && (!absent || len(result.Rows) > 0) {
			expected, err = got, errors.Join(os.MkdirAll(filepath.Dir(files.Path(expectedFile)), 0o755), os.WriteFile(files.Path(expectedFile), got, 0o644))
		}
		if err != nil {
			return nil, err
		}
		problems, err := differingRows(result.Columns, got, expected)
		if err != nil {
			return nil, &userfile.Error{File: files.Path(expectedFile), Err: fmt.Errorf("expected a JSON array of objects: %w", err)}
		}
		checks = append(checks, reports.Judge("check "+name, fmt.Sprintf("%d rows, as expected", len(result.Rows)), problems))
	}
	return checks, err
}

// differingRows compares rows in any order, since SQL promises none unless asked.
func differingRows(columns []query.Column, got, expected []byte) (problems []string, err error) {
	const most = 10
	counts := map[string]int{}
	var sizes [2]int
	for side, text := range [][]byte{got, expected} {
		var rows []map[string]any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if err := decoder.Decode(&rows); err != nil {
			return nil, err
		}
		for _, row := range rows {
			for _, c := range columns {
				// A sum of floats varies in its last digits with the order of addition.
				if number, ok := row[c.Name].(json.Number); ok && (c.Type == "DOUBLE" || c.Type == "FLOAT") {
					value, _ := number.Float64()
					row[c.Name] = json.Number(fmt.Sprintf("%.10g", value))
				}
			}
			counts[normalizeJSON(jsonValue(row))] += 1 - 2*side
		}
		sizes[side] = len(rows)
	}
	for _, row := range slices.Sorted(maps.Keys(counts)) {
		if n := counts[row]; n != 0 && len(problems) < most {
			kind := "missing"
			if n > 0 {
				kind = "unexpected"
			}
			problems = append(problems, fmt.Sprintf("%s: %.500s", kind, row))
		}
	}
	if problems != nil {
		problems = slices.Insert(problems, 0, fmt.Sprintf("it gave %d rows, which are not the %d expected", sizes[0], sizes[1]))
	}
	return problems, nil
}
