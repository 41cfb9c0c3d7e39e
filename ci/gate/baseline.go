package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/reports"
)

// Baseline is what a gate remembers of a table, view or entity.
type Baseline struct {
	Rows uint64 `toml:"rows"`
	// Columns is a hash of the columns' names.
	Columns string `toml:"columns"`
	// Values is the sum of the rows' hashes, so it does not depend on their order.
	Values string `toml:"values"`
}

func hashColumns(r relation) string {
	var names row
	for _, column := range r.columns {
		names = append(names, []byte(column))
	}
	return fmt.Sprintf("%08x", new(hasher).hash(names)>>32)
}

// baseline reads all rows of a relation, unless that has been done.
func (d *dataset) baseline(ctx context.Context, r relation) (Baseline, error) {
	if b, known := d.known[r.name]; known {
		return b, nil
	}

	var h hasher
	var count, sum uint64
	err := d.scan(ctx, r, r.columns, func(cells row) {
		count++
		sum += h.hash(cells)
	})
	if err != nil {
		return Baseline{}, err
	}

	b := Baseline{Rows: count, Columns: hashColumns(r), Values: fmt.Sprintf("%016x", sum)}
	d.known[r.name] = b
	return b, nil
}

// difference says how a relation differs from its baseline, or returns "" if it does not.
func difference(got, want Baseline) string {
	switch {
	case got == want:
		return ""
	case got.Columns != want.Columns:
		return "its columns have changed"
	case got.Rows != want.Rows:
		return fmt.Sprintf("it has %s, not %d", countRows(got.Rows), want.Rows)
	default:
		return fmt.Sprintf("it still has %s, but the values have changed", countRows(got.Rows))
	}
}

func countRows(count uint64) string {
	if count == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", count)
}

func (j *judge) keepsBaselines() bool {
	return j.gate.Baselines != nil || j.options.Update
}

// judgeBaselines reads every relation, and holds it against its baseline if the gate keeps them.
func (j *judge) judgeBaselines(ctx context.Context) {
	current, complete := j.currentBaselines(ctx)

	if !j.keepsBaselines() {
		j.report.Note("not judged", "the rows of each table, view and entity, because the gate has no baselines; add them with `%s`", j.options.UpdateCommand)
		return
	}
	if j.options.Update {
		j.updateBaselines(current)
	}

	changes := j.changedRelations(current)
	j.report.Add(changes...)
	if complete && len(changes) == 0 {
		summary := fmt.Sprintf("every table, view and entity that has one is as expected (%d in all)", len(current))
		j.report.Add(reports.Judge("baselines", summary, nil))
	}
}

// currentBaselines returns the baselines that an update would write. It reports
// each relation that cannot be read, and complete is false if there is any.
func (j *judge) currentBaselines(ctx context.Context) (current map[string]Baseline, complete bool) {
	current = map[string]Baseline{}
	complete = true
	for _, r := range j.built.relations {
		if r.broken {
			complete = false
			continue
		}

		// A view is run even if it will not be compared, because it may fail on these rows.
		if r.kind != query.KindView && !j.keepsBaselines() {
			continue
		}
		b, err := j.currentBaseline(ctx, r)

		switch {
		case err != nil:
			complete = false
			j.report.Add(j.checkFor(r.String(), err))
		case !r.repeatable:
			j.report.Note("not judged", "the rows of %s, which may differ from run to run because it uses the time, chance or a sample", r)
		default:
			current[r.name] = b
		}
	}
	return current, complete
}

func (j *judge) currentBaseline(ctx context.Context, r relation) (Baseline, error) {
	// The digest covers every value in every table. While it holds, reading them again would show nothing more.
	stored, isStored := j.gate.Baselines[r.name]
	digestHolds := j.gate.Digest != nil && *j.gate.Digest == j.built.summary.Digest && !j.options.Update
	if r.kind == kindTable && isStored && digestHolds {
		return Baseline{Rows: j.built.summary.Tables[r.name], Columns: hashColumns(r), Values: stored.Values}, nil
	}
	return j.built.baseline(ctx, r)
}

// updateBaselines stores the current baselines. A relation that could not be read keeps its old one.
func (j *judge) updateBaselines(current map[string]Baseline) {
	updated := maps.Clone(current)
	for _, r := range j.built.relations {
		_, wasRead := j.built.known[r.name]
		old, hadOne := j.gate.Baselines[r.name]
		if hadOne && !wasRead {
			updated[r.name] = old
		}
	}

	j.edits.setBaselines(j.index, updated)
	j.gate.Baselines = updated
}

// changedRelations returns a failed check for each relation that is not as the gate remembers it.
func (j *judge) changedRelations(current map[string]Baseline) []reports.Check {
	var changes []reports.Check
	for _, r := range j.built.relations {
		got, comparable := current[r.name]
		want, isStored := j.gate.Baselines[r.name]

		problem := ""
		switch {
		case comparable && isStored:
			problem = difference(got, want)
		case comparable:
			problem = "it is new, and has no baseline"
		case isStored && !r.broken && !r.repeatable:
			problem = "it has a baseline, but its rows may now differ from run to run"
		}
		if problem != "" {
			changes = append(changes, failure(r.String(), problem+j.updateAdvice()))
		}
	}

	present := j.built.byName()
	for _, name := range slices.Sorted(maps.Keys(j.gate.Baselines)) {
		if _, found := present[name]; !found {
			changes = append(changes, failure(name, "it has a baseline, but the nest no longer has it"+j.updateAdvice()))
		}
	}
	return changes
}
