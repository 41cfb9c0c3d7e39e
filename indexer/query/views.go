package query

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// view is a CREATE VIEW of the nest. Only its body is the nest's own text, and that is checked as any statement is.
type view struct {
	file string
	// line is the line of the file on which the body starts.
	line int
	name string
	// columns is the list of names in parentheses, if it has one.
	columns string
	body    string
}

// viewStart captures a view's name and its list of columns.
var viewStart = regexp.MustCompile(`(?is)^CREATE\s+(?:OR\s+REPLACE\s+)?(?:TEMP(?:ORARY)?\s+)?VIEW\s+(?:IF\s+NOT\s+EXISTS\s+)?(\w+|"[^"]+")\s*(\([\w\s,"]*\))?\s*AS\b`)

func readViews(files nest.Files) ([]view, error) {
	names, err := files.List("views", ".sql")
	if err != nil {
		return nil, err
	}

	var views []view
	for _, name := range names {
		text, err := files.Read(name)
		if err != nil {
			return nil, err
		}

		for _, statement := range splitStatements(string(text)) {
			// A file that is only a SELECT makes a view of the file's name.
			v := view{file: files.Path(name), line: statement.line, name: stem(name), body: statement.text}
			if parts := viewStart.FindStringSubmatch(statement.text); parts != nil {
				v.name = strings.Trim(parts[1], `"`)
				v.columns = parts[2]
				v.body = blank(parts[0]) + statement.text[len(parts[0]):]
			}
			views = append(views, v)
		}
	}
	return views, nil
}

// ViewNames lists a nest's views, without compiling them.
func ViewNames(n *nest.Nest) ([]string, error) {
	views, err := readViews(n.Files())
	names := make([]string, len(views))
	for i, v := range views {
		names[i] = v.name
	}
	return names, err
}

// defineView rewrites a view's body, and creates the view.
func (s *session) defineView(ctx context.Context, d *dataset, v view) (*rewrite.Table, error) {
	c := &compiler{ctx: ctx, session: s, home: d, inView: true}
	body := listPivotValues(v.body)

	table, err := c.createView(v, body)
	m, isMistake := errors.AsType[*mistake](err)
	if !isMistake {
		return table, err
	}

	line := v.line + lineAt(body, m.Position) - 1
	return nil, &refusal{cause: &userfile.Error{File: v.file, Line: line, Err: fmt.Errorf("view %s: %s", v.name, m.Message)}}
}

func (c *compiler) createView(v view, body string) (*rewrite.Table, error) {
	rewritten, err := c.rewrite(body, nil)
	if err != nil {
		return nil, err
	}
	if _, err := c.plan(rewritten.SQL); err != nil {
		return nil, c.inOriginal(err, rewritten)
	}

	name := c.home.sqlName(v.name)
	create := fmt.Sprintf("CREATE VIEW %s %s AS %s", name, v.columns, rewritten.SQL)
	err = c.session.defineInBoth(c.ctx, create, create)
	if message, isFromDuckDB := errors.AsType[duck.Error](err); isFromDuckDB {
		return nil, mistakef(noPosition, "%s", withoutExcerpt(message))
	}
	if err != nil {
		return nil, err
	}

	columns, err := c.describe(name, rewritten)
	if err != nil {
		return nil, err
	}
	return &rewrite.Table{Columns: columns, MergesDecimals: rewritten.MergesDecimals}, nil
}
