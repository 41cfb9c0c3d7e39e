package query

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// view is a CREATE VIEW of the nest. Only its body is the nest's own text, and
// that is checked as any statement is.
type view struct {
	file, name, columns, body string
}

var (
	// token matches what may hide a semicolon, or a semicolon.
	token     = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|\$\$.*?\$\$|;`)
	viewStart = regexp.MustCompile(`(?is)^\s*CREATE\s+(?:OR\s+REPLACE\s+)?(?:TEMP(?:ORARY)?\s+)?VIEW\s+(?:IF\s+NOT\s+EXISTS\s+)?(\w+|"[^"]+")\s*(\([\w\s,"]*\))?\s*AS\b(.*)$`)
)

// splitStatements cuts a file at its semicolons, and drops its comments.
func splitStatements(text string) []string {
	text = token.ReplaceAllStringFunc(text, func(t string) string {
		switch t[0] {
		case '-', '/':
			return " "
		case ';':
			return "\x00"
		}
		return t
	})
	return slices.DeleteFunc(strings.Split(text, "\x00"), func(s string) bool { return strings.TrimSpace(s) == "" })
}

// OneStatement returns a statement without its comments and its semicolon, to stand inside another.
func OneStatement(text string) string { return strings.Join(splitStatements(text), " ") }

func readViews(files nest.Files) (views []view, err error) {
	names, err := files.List("views", ".sql")
	for _, name := range names {
		text, err := files.Read(name)
		if err != nil {
			return nil, err
		}
		for _, statement := range splitStatements(string(text)) {
			// A file that is only a SELECT makes a view of the file's name.
			v := view{file: files.Path(name), name: strings.TrimSuffix(path.Base(name), path.Ext(name)), body: statement}
			if m := viewStart.FindStringSubmatch(statement); m != nil {
				v.name, v.columns, v.body = strings.Trim(m[1], `"`), m[2], m[3]
			}
			views = append(views, v)
		}
	}
	return views, err
}

// addViews makes the nest's views, in whatever order they need. One that cannot
// be made fails only the statements that use it.
func (s *session) addViews(ctx context.Context, files nest.Files) error {
	waiting, err := readViews(files)
	for progress := true; progress && err == nil; {
		before := len(waiting)
		waiting = slices.DeleteFunc(waiting, func(v view) bool {
			failure := s.addView(ctx, v)
			if _, fromDuck := errors.AsType[duck.Error](failure); fromDuck || errors.Is(failure, ErrStatement) {
				s.broken[strings.ToLower(v.name)] = &userfile.Error{File: v.file, Err: fmt.Errorf("view %s: %w", v.name, failure)}
				return false
			}
			delete(s.broken, strings.ToLower(v.name))
			err = errors.Join(err, failure)
			return true
		})
		progress = len(waiting) < before
	}
	// A view that clashes with a table or another view would be passed over in silence.
	for _, failure := range s.broken {
		if strings.Contains(failure.Error(), "already exists") {
			return failure
		}
	}
	return err
}

func (s *session) addView(ctx context.Context, v view) error {
	v.body = quoteBigLiterals(v.body)
	start := fmt.Sprintf("CREATE VIEW %s %s AS ", QuoteName(v.name), v.columns)
	tree, err := s.parse(ctx, strings.Repeat(" ", len(start))+v.body) // so that places agree
	if err != nil {
		return err
	}
	s.viewFloatCasts = append(s.viewFloatCasts, floatCasts(tree)...)
	create := start + v.body
	if _, err := s.ask(ctx, shapes, create); err != nil {
		return err
	}
	_, err = s.ask(ctx, data, create)
	return err
}
