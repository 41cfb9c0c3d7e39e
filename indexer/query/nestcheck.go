package query

import (
	"context"
	"errors"
	"os"
	"path"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Kind says what a piece of a nest's SQL is for.
type Kind string

// The kinds of SQL that a nest holds.
const (
	KindView   Kind = "view"
	KindCheck  Kind = "check"
	KindEntity Kind = "entity"
)

// Compiled describes one view, check or entity of a nest.
type Compiled struct {
	Kind Kind
	Name string
	// File names the file that holds it, as messages do.
	File    string
	Columns []Column
	// Repeatable says that the same rows always give it the same answer: it uses no now(), random(), sample or the like.
	Repeatable bool
	// Err says why it cannot be compiled, and names the file.
	Err error
}

// CompileViewsAndChecks compiles a nest's views and then its checks, with no dataset. The
// nest's entities are given, because they may be read. Each mistake is returned in its
// Compiled and stops no other; the error is for a failure to do the work at all.
func CompileViewsAndChecks(ctx context.Context, n *nest.Nest, entities []snapshot.Entity) ([]Compiled, error) {
	views, err := readViews(n.Files())
	if err != nil {
		return nil, err
	}
	checks, err := n.Files().List("checks", ".sql")
	if err != nil || len(views)+len(checks) == 0 {
		return nil, err
	}

	engine, err := New(snapshot.New(vfs.Default, os.TempDir(), n), DefaultLimits())
	if err != nil {
		return nil, err
	}
	defer engine.Close()
	engine.session, err = engine.startSession(ctx, n.Tables, entities)
	if err != nil {
		return nil, err
	}

	var all []Compiled
	compile := func(c Compiled, statement string) error {
		p, err := engine.session.plan(ctx, statement, false)
		err = engine.explain(err)
		switch {
		case err == nil:
			c.Columns = p.columns
			c.Repeatable = !p.volatile
		case errors.Is(err, ErrStatement):
			c.Err = &userfile.Error{File: c.File, Err: err}
		default:
			return err
		}
		all = append(all, c)
		return nil
	}
	for _, v := range views {
		if err := compile(Compiled{Kind: KindView, Name: v.name, File: v.file}, "FROM "+QuoteName(v.name)); err != nil {
			return nil, err
		}
	}
	for _, file := range checks {
		statement, err := n.Files().Read(file)
		if err != nil {
			return nil, err
		}
		name := strings.TrimSuffix(path.Base(file), path.Ext(file))
		if err := compile(Compiled{Kind: KindCheck, Name: name, File: n.Files().Path(file)}, string(statement)); err != nil {
			return nil, err
		}
	}
	return all, nil
}
