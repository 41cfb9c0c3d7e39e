package gate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Options says how to judge.
type Options struct {
	Meter Meter
	// RunTrial holds a trial, which only the harness can do.
	RunTrial func(context.Context, TrialRun) (*reports.Report, error)
	// Scratch is a folder for datasets and checkouts, which the caller removes.
	Scratch string

	// Base is what to compare with: a mynah binary, a revision of mynah, or a
	// revision of the repository that holds the file. It replaces every gate's own.
	Base       string
	SkipTiming bool
	// Update rewrites the file's digests, baselines and counters instead of judging by them.
	Update bool

	// UpdateCommand is how the user asks for an update. Failures name it.
	UpdateCommand string
	// Explain words an error for the report. By default that is the error's own message.
	Explain func(error) string
}

// Judge evaluates every gate. It returns an error, and no report, only if the
// input is wrong or the machine fails. The file is then left as it was.
func (f *File) Judge(ctx context.Context, o Options) (*reports.Report, error) {
	if o.Explain == nil {
		o.Explain = error.Error
	}

	given, err := f.findBase(ctx, o.Base, o.Scratch)
	if err != nil {
		return nil, err
	}

	all := reports.New("gate")
	edits := newEditor(f)
	for i, g := range f.Gates {
		j := judge{options: o, file: f, index: i, gate: g, base: given, edits: edits, report: reports.New("")}
		if err := j.run(ctx); err != nil {
			return nil, fmt.Errorf("gate %s: %w", g.Name, err)
		}

		if len(j.report.Checks) == 0 {
			j.unclear("gate", "nothing was judged")
		}
		if len(f.Gates)+len(f.Trials) > 1 {
			j.report.Prefix(g.Name + ": ")
		}
		all.Include(j.report)
	}

	if err := f.judgeTrials(ctx, o, all); err != nil {
		return nil, err
	}

	if o.Update {
		if err := edits.save(); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// A judge evaluates one gate.
type judge struct {
	options Options
	file    *File
	index   int
	gate    Gate
	// base is the one in the options. It is the zero value if they name none.
	base   base
	edits  *editor
	report *reports.Report

	// scratch is removed when the gate has been judged.
	scratch string
	tape    *tapes.Tape
	// built is the replay of the gate's own nest.
	built *dataset
	// wrongRows says that the tables are not the expected ones.
	wrongRows bool
	// baseHasOtherRows says that the base revision's nest gives other tables.
	baseHasOtherRows bool
}

func (j *judge) run(ctx context.Context) error {
	var err error
	j.scratch, err = os.MkdirTemp(j.options.Scratch, "gate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(j.scratch)

	j.tape, err = tapes.Open(j.gate.Tape)
	if err != nil {
		return err
	}
	defer j.tape.Close()
	j.report.Note("tape", "%s (%s)", j.gate.Tape, j.tape.Hash())
	if !j.tape.Finished() {
		j.report.Note("not judged", "any blocks after the tape's last whole record, because the tape is unfinished")
	}

	n, err := j.loadNest()
	if err != nil {
		return err
	}

	compiled, err := entity.CompileNest(ctx, n)
	if err != nil {
		return err
	}
	if !j.judgeSQL(compiled) {
		j.report.Note("not judged", "the rows and their cost, because the nest cannot be built with a broken entity")
		return nil
	}

	// The counters do not depend on the machine's load, so they are taken beside the checks.
	counting := j.startCounting(ctx)
	defer counting.stop()

	j.built, err = j.build(ctx, n, compiled)
	if env.IsMiss(err) || errors.Is(err, replay.ErrNotCovered) {
		j.unclear("replay", j.options.Explain(err))
		return nil
	}
	if err != nil {
		return err
	}
	defer j.built.close()

	if err := j.judgeRows(ctx); err != nil {
		return err
	}
	if j.wrongRows {
		j.report.Note("not judged", "memory, counters and times, because the rows are not the expected ones")
		return nil
	}
	return j.judgeCosts(ctx, counting)
}

// loadNest returns the nest in the gate's folder or, if that may be, the tape's own.
func (j *judge) loadNest() (*nest.Nest, error) {
	n, err := nest.LoadFor(nest.Dir(j.gate.Dir), replay.Stamp(j.tape))
	if !errors.Is(err, nest.ErrNotFound) || j.gate.needsNest {
		return n, err
	}

	j.report.Note("nest", "the tape's own, as %s has none", j.gate.Dir)
	return replay.Nest(j.tape)
}

// judgeSQL reports each view, check and entity that does not compile. It returns
// whether the nest can still be built, which it can unless an entity is broken.
func (j *judge) judgeSQL(compiled []query.Compiled) (buildable bool) {
	buildable = true
	broken := 0
	for _, c := range compiled {
		if c.Err == nil {
			continue
		}

		broken++
		j.report.Add(failure(fmt.Sprintf("SQL of %s %s", c.Kind, c.Name), j.options.Explain(c.Err)))
		if c.Kind == query.KindEntity {
			buildable = false
		}
	}

	if len(compiled) > 0 && broken == 0 {
		j.report.Add(reports.Judge("SQL", fmt.Sprintf("every view, check and entity compiles (%d in all)", len(compiled)), nil))
	}
	return buildable
}

// build replays the tape. If the gate compares the paths, one of their datasets is used, which saves a replay.
func (j *judge) build(ctx context.Context, n *nest.Nest, compiled []query.Compiled) (*dataset, error) {
	run := replay.Options{Tape: j.tape, Nest: n, Data: filepath.Join(j.scratch, "data"), Settings: indexer.DefaultSettings()}

	if j.gate.Paths {
		paths, err := verify.Paths(ctx, verify.PathsOptions{Options: run})
		if err != nil {
			return nil, err
		}
		j.report.Include(paths)

		// If a path is wrong, there is no telling which rows a measured run would give.
		j.wrongRows = paths.Verdict() == reports.Fail
		return openDataset(filepath.Join(run.Data, string(indexer.Pipelined)), n, compiled)
	}

	_, err := replay.Backfill(ctx, run)
	if errors.Is(err, replay.ErrDigest) {
		j.report.Add(failure("recorded digest", j.options.Explain(err)))
		j.wrongRows = true
	} else if err != nil {
		return nil, err
	}
	return openDataset(run.Data, n, compiled)
}

func (j *judge) judgeRows(ctx context.Context) error {
	verify.Describe(j.report, j.built.summary)
	if j.built.summary.Rows == 0 && !j.gate.Paths {
		j.unclear("rows", "there are no rows to judge; check the nest's addresses and the tape's range")
	}

	if err := j.judgeDigest(); err != nil {
		return err
	}
	j.judgeBaselines(ctx)
	if j.base.tree != nil {
		j.compareWithBase(ctx)
	}
	j.verify(ctx)

	// Those steps turn their errors into checks, but an interruption is no finding.
	return context.Cause(ctx)
}

func (j *judge) judgeDigest() error {
	if j.gate.Digest == nil {
		return nil
	}

	digest := j.built.summary.Digest
	if j.options.Update {
		*j.gate.Digest = digest
		if err := j.edits.set(j.index, "digest", quote(digest)); err != nil {
			return err
		}
	}

	if digest != *j.gate.Digest {
		j.wrongRows = true
		j.report.Add(failure("digest", fmt.Sprintf("it is %s, not %s%s", digest, *j.gate.Digest, j.updateAdvice())))
		return nil
	}
	j.report.Add(reports.Judge("digest", "as expected", nil))
	return nil
}

// verify runs the checks that need no baseline: entities, parity and the nest's own.
func (j *judge) verify(ctx context.Context) {
	subject := verify.Subject{Data: j.built.dir, Nest: j.built.nest, Tape: j.tape, Limits: query.DefaultLimits()}

	// The comparison of the paths has verified the entities on each of them.
	if len(subject.Nest.Entities) > 0 && !j.gate.Paths {
		r, err := verify.Entities(ctx, subject)
		j.include("entities", r, err)
	}

	if j.gate.Parity {
		r, err := verify.Parity(ctx, subject)
		j.include("parity", r, err)
	}

	runChecks := j.built.checks > 0 && j.keepsBaselines()
	if j.gate.Checks != nil {
		runChecks = *j.gate.Checks
	}
	if runChecks {
		j.runChecks(ctx, subject)
	} else if j.built.checks > 0 {
		j.report.Note("not judged", "the nest's checks, because the gate does not have checks = true")
	}
}

// runChecks runs only the checks. The nest's views have been compiled and reported already.
func (j *judge) runChecks(ctx context.Context, subject verify.Subject) {
	var checks []reports.Check
	err := subject.WithEngine(func(engine *query.Engine) (err error) {
		checks, err = parity.Checks(ctx, engine, subject.Nest.Files(), false)
		return err
	})
	j.report.Add(checks...)

	if err != nil {
		j.report.Add(j.checkFor("checks", err))
	} else if len(checks) == 0 {
		j.unclear("checks", "nothing was checked: the nest has no checks/*.sql")
	}
}

// include adds the report of a step, or the error that kept the step from finishing.
func (j *judge) include(name string, r *reports.Report, err error) {
	if err != nil {
		j.report.Add(j.checkFor(name, err))
		return
	}
	j.report.Include(r)
}

// checkFor turns an error into a check. A mistake in the nest fails, and anything else is unclear.
func (j *judge) checkFor(name string, err error) reports.Check {
	check := failure(name, j.options.Explain(err))

	_, inFile := errors.AsType[*userfile.Error](err)
	mistake := inFile || errors.Is(err, query.ErrStatement) || errors.Is(err, parity.ErrInput) || errors.Is(err, snapshot.ErrFaulted)
	if !mistake {
		check.Status = reports.Unclear
	}
	return check
}

func (j *judge) unclear(name, summary string) {
	j.report.Add(reports.Check{Name: name, Status: reports.Unclear, Summary: summary})
}

func (j *judge) updateAdvice() string {
	return fmt.Sprintf("; if that is meant, run `%s`", j.options.UpdateCommand)
}

// failure returns a failed check. Any further lines of the message become its details.
func failure(name, message string) reports.Check {
	return reports.Judge(name, "", strings.Split(message, "\n"))
}
