package gate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/mynah-indexer/mynah/ci/revision"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// A base is what a gate compares with. At most one of its fields is set.
type base struct {
	// build is a mynah binary, or a revision of mynah. It replays the gate's own nest.
	build string
	// tree is a revision of the user's repository. This binary replays its nest.
	tree *revision.Tree
}

// findBase works out what a name stands for. It may be empty.
func (f *File) findBase(ctx context.Context, name, scratch string) (base, error) {
	if name == "" || isFile(name) {
		return base{build: name}, nil
	}

	// A revision of mynah is looked for in the current folder, since the file may be elsewhere.
	here, err := revision.Find(ctx, ".", name)
	if err == nil && here.IsMynah(ctx) {
		return base{build: name}, nil
	}

	found, err := revision.Find(ctx, filepath.Dir(f.path), name)
	if err != nil {
		return base{}, err
	}
	tree, err := found.Checkout(ctx, scratch)
	if err != nil {
		return base{}, err
	}
	return base{tree: &tree}, nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// compareWithBase replays the tape with the base revision's nest, and shows the rows that differ.
func (j *judge) compareWithBase(ctx context.Context) {
	name := j.base.tree.Revision.Name
	j.report.Note("base", "the nest of %s", j.base.tree.Revision)

	old, err := j.buildBase(ctx)
	if err != nil {
		j.baseHasOtherRows = true
		j.unclear("rows against "+name, "the nest of that revision cannot be replayed: "+j.options.Explain(err))
		return
	}
	defer old.close()
	j.baseHasOtherRows = old.summary.Digest != j.built.summary.Digest

	var changes []reports.Check
	removed := old.byName()
	for _, r := range j.built.relations {
		before, existed := removed[r.name]
		delete(removed, r.name)
		if r.broken || !r.repeatable {
			continue
		}

		checkName := fmt.Sprintf("%s against %s", r, name)
		lines, err := j.describeChange(ctx, old, before, existed, r)
		if err != nil {
			changes = append(changes, j.checkFor(checkName, err))
		} else if lines != nil {
			changes = append(changes, j.judgeChange(checkName, r, lines))
		}
	}
	for _, r := range old.relations {
		if _, gone := removed[r.name]; gone {
			changes = append(changes, j.judgeChange(fmt.Sprintf("%s against %s", r, name), r, []string{"it has been removed"}))
		}
	}

	j.report.Add(changes...)
	if len(changes) == 0 {
		j.report.Add(reports.Judge("rows against "+name, "no table, view or entity that can be compared has changed", nil))
	}
}

func (j *judge) buildBase(ctx context.Context) (*dataset, error) {
	dir, err := j.base.tree.Counterpart(j.gate.Dir)
	if err != nil {
		return nil, err
	}
	n, err := nest.LoadFor(nest.Dir(dir), replay.Stamp(j.tape))
	if errors.Is(err, nest.ErrNotFound) {
		return nil, fmt.Errorf("it has no nest in %s", j.gate.Dir)
	}
	if err != nil {
		return nil, err
	}

	compiled, err := entity.CompileNest(ctx, n)
	if err != nil {
		return nil, err
	}

	// If the rows differ from the recorded ones, the gate's own replay has said so.
	data := filepath.Join(j.scratch, "base")
	_, err = replay.Backfill(ctx, replay.Options{Tape: j.tape, Nest: n, Data: data, Settings: indexer.DefaultSettings()})
	if err != nil && !errors.Is(err, replay.ErrDigest) {
		return nil, err
	}
	return openDataset(data, n, compiled)
}

// describeChange says how a relation differs from the base's: a summary, and then
// some of the rows. It returns nil if the two are the same.
func (j *judge) describeChange(ctx context.Context, old *dataset, before relation, existed bool, now relation) ([]string, error) {
	bothTables := existed && before.kind == kindTable && now.kind == kindTable
	if bothTables && !j.baseHasOtherRows && slices.Equal(before.columns, now.columns) {
		return nil, nil
	}

	got, err := j.built.baseline(ctx, now)
	if err != nil {
		return nil, err
	}
	if !existed {
		return []string{fmt.Sprintf("it is new, with %s", countRows(got.Rows))}, nil
	}

	// A change that mends a view must not fail because the view was broken.
	want, err := old.baseline(ctx, before)
	if before.broken || !before.repeatable || errors.Is(err, query.ErrStatement) {
		return []string{fmt.Sprintf("it has %s, and in the base it was broken or not repeatable", countRows(got.Rows))}, nil
	}
	if err != nil || got == want {
		return nil, err
	}

	return diffRows(ctx, side{dataset: old, relation: before, rows: want.Rows}, side{dataset: j.built, relation: now, rows: got.Rows})
}

// judgeChange passes a change only if the gate's baselines already expect it, which shows that it is meant.
func (j *judge) judgeChange(name string, r relation, lines []string) reports.Check {
	check := reports.Judge(name, "", lines)

	// A relation that has been removed is neither stored nor known.
	meant := j.keepsBaselines() && j.gate.Baselines[r.name] == j.built.known[r.name]
	if meant {
		check.Status = reports.Pass
		check.Summary += "; the baselines expect that"
	} else {
		check.Summary += j.updateAdvice()
	}
	return check
}
