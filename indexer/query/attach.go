package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// prepare settles the block that a plan is answered as of, and checks the segments that it needs.
func (s *session) prepare(p *plan) error {
	for _, d := range s.datasets {
		if err := s.alignWithEntities(d, p); err != nil {
			return err
		}
	}

	p.provenance = Provenance{Provenance: s.datasets[0].snap.Provenance()}
	for table, scans := range p.scans {
		files := table.neededSegments(scans)
		if err := table.dataset.snap.Check(files...); err != nil {
			return err
		}
		p.provenance.Segments += len(files)
	}
	return nil
}

// alignWithEntities ends a dataset's snapshot at the block that the entities in use
// have reached, so that all of an answer is as of one block.
func (s *session) alignWithEntities(d *dataset, p *plan) error {
	first := ""
	for _, e := range d.entities {
		_, isRead := p.scans[s.stored[d.qualified(e.Name)]]
		switch {
		case !isRead:
		case e.Err != nil:
			return e.Err
		case first != "" && e.Next != d.snap.Next:
			return fmt.Errorf("entity %s %w beside %s: one of them is still being built", e.Name, snapshot.ErrUnavailable, first)
		default:
			first = e.Name
			d.snap.Next = e.Next
		}
	}
	return nil
}

// threadsSetting names the one setting that can be changed after a database has been locked down.
const threadsSetting = "threads"

// setThreads returns the statements that set the number of threads, where 0 is one for each core.
// With a set number, DuckDB has no other threads that read ahead, and so holds less in memory.
func setThreads(count int) string {
	if count == 0 {
		return "RESET threads; RESET async_threads;"
	}
	return fmt.Sprintf("SET threads = %d; SET async_threads = 0;", count)
}

// attach points the tables that a plan reads at the snapshots' rows.
func (s *session) attach(ctx context.Context, p *plan) error {
	wanted := map[string]string{
		strictVariable: fmt.Sprintf("SET VARIABLE %s = %t;", strictVariable, p.strict),
		threadsSetting: setThreads(cmp.Or(p.threads, s.limits.Threads)),
	}
	var segments []string

	for table, scans := range p.scans {
		var files []string
		for _, file := range table.neededSegments(scans) {
			files = append(files, filepath.Join(table.dataset.segments, file.File))
		}
		segments = append(segments, files...)

		definition, err := table.definition(files)
		if err != nil {
			return err
		}
		wanted[table.sqlName()] = definition
	}
	if err := s.checkReadable(segments); err != nil {
		return err
	}

	// A failure ends the session, so the statements can be taken to be in force already.
	var changes strings.Builder
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[name] != s.inForce[name] {
			changes.WriteString(wanted[name])
			s.inForce[name] = wanted[name]
		}
	}
	if changes.Len() == 0 {
		return nil
	}
	_, err := s.ask(ctx, data, changes.String())
	return err
}

// definition returns the statement that gives a table its rows: those of some segments, and those that are not sealed.
func (t *storedTable) definition(segments []string) (string, error) {
	snap := t.dataset.snap

	switch t.relation.kind {
	case chainTable:
		filter := ""
		if snap.Next < snap.Unsealed {
			filter = fmt.Sprint("WHERE block_number < ", snap.Next)
		}
		unsealed, err := t.copy.ofUnsealedRows(snap, t.relation.index)
		return t.over(append(segments, unsealed...), filter), err

	case entityTable:
		files, err := t.copy.ofEntity(snap, t.dataset.entities[t.relation.index].Entity)
		return t.over(files, ""), err

	case rangeTable:
		p := snap.Provenance()
		const query = "SELECT %d::UBIGINT AS from_block, %d::UBIGINT AS sealed_through, %d::UBIGINT AS as_of_block"
		return t.definedAs(fmt.Sprintf(query, p.FromBlock, p.SealedThrough, p.AsOf)), nil
	}

	// A CSV file was copied when it was defined.
	return t.over(t.copy.files, ""), nil
}

// linkedError says that some segments are links to files in other folders. A session's
// folders are fixed when it is locked down, so the engine starts another that may read those too.
type linkedError struct{ folders []string }

func (e *linkedError) Error() string { return "segments link to " + strings.Join(e.folders, ", ") }

// checkReadable returns a *linkedError if any of the segments is outside the session's folders.
func (s *session) checkReadable(segments []string) error {
	outside := map[string]bool{}
	for _, file := range segments {
		if s.resolved[file] {
			continue
		}
		target, err := filepath.EvalSymlinks(file)
		if err != nil {
			return err
		}

		holdsTarget := func(folder string) bool { return strings.HasPrefix(target, folder+"/") }
		if slices.ContainsFunc(s.readable, holdsTarget) {
			s.resolved[file] = true
		} else {
			outside[filepath.Dir(target)] = true
		}
	}

	if len(outside) > 0 {
		return &linkedError{folders: slices.Sorted(maps.Keys(outside))}
	}
	return nil
}
