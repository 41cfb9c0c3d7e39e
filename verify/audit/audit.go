// Package audit holds a published tape against one block hash. It trusts nothing on the tape.
//
// An audit replays the tape with proofs turned on, and strictly: where a recording would overrule
// an answer that the evidence contradicts, an audit fails (rebuild.go). That gives rows which
// follow from the hash of the last block, and a list of what the evidence left open. The rows
// are then held against the trusted hash, the tape's digests, an independent decoder, the nest's
// checks and any published dataset (checks.go). Last, each column is said to be proven or only
// recorded (columns.go).
//
// A check fails only for something that is known to be wrong. What cannot be shown either way
// is unclear, and neither of the two is a pass.
//
// A range that was rebuilt in pieces, on many machines, is judged in the same way (spread.go).
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// maxBlocks bounds the time that a tape can take by claiming a range with nothing in it.
const maxBlocks = 1 << 32

// Options describes an audit.
type Options struct {
	// Trust is the hash of the range's last block, from somewhere other than the tape.
	Trust *evm.Hash
	// Data, if set, is a published dataset to compare.
	Data string
	// AllowRecorded lets an audit pass although some values are only recorded.
	AllowRecorded bool

	// Scratch is an empty folder, and the only one that is written to.
	Scratch string
	// FS, if set, holds the scratch folder. The nest must then have no checks or entities.
	FS       vfs.FS
	Progress func(indexer.FetchProgress)
}

// Result is an audit's report, with what its proofs found.
type Result struct {
	Report *reports.Report
	// Findings is nil if nothing was proven.
	Findings *indexer.Findings
}

// auditor is one audit.
type auditor struct {
	options Options
	report  *reports.Report

	nest *nest.Nest
	// claimsNest says that the tape says it ran the nest that it carries.
	claimsNest bool
	// claims is the sessions whose digests the rows must give.
	claims []*tapes.Session

	// data is the folder of the rows that have been rebuilt.
	data string
	// findings is what their proofs found. If it is nil, unproven says why no row is proven.
	findings *indexer.Findings
	unproven string
}

func newAuditor(o Options) *auditor {
	o.FS = cmp.Or(o.FS, vfs.Default)
	return &auditor{options: o, report: reports.New("audit")}
}

// File audits the tape, or the folder of tapes, at a path.
func File(ctx context.Context, path string, o Options) (Result, error) {
	tape, err := tapes.Open(path)
	if errors.Is(err, tapes.ErrDamaged) {
		a := newAuditor(o)
		a.fail("tape", err.Error())
		return Result{Report: a.report}, nil
	}
	if err != nil {
		return Result{}, err
	}
	defer tape.Close()

	return Tape(ctx, tape, o)
}

// Tape audits a tape.
func Tape(ctx context.Context, tape *tapes.Tape, o Options) (Result, error) {
	a := newAuditor(o)
	a.report.Note("tape", "%s (%s)", tape.Name(), tape.Hash())

	// The tape's hashes are checked side by side with the rest. Damage explains any other failure.
	verified := make(chan error, 1)
	go func() { verified <- tape.Verify() }()
	err := a.auditTape(ctx, tape)
	damage := <-verified

	result := Result{Report: a.report, Findings: a.findings}
	if errors.Is(damage, tapes.ErrDamaged) {
		a.fail("tape", damage.Error())
		return result, nil
	}
	if err := cmp.Or(err, damage); err != nil {
		return result, err
	}

	a.pass("tape", "%d records match their hashes and their chain", tape.Len())
	return result, nil
}

// CheckRange refuses a range that is too long to audit, or nil.
func CheckRange(name string, covered *tapes.Range) error {
	if covered == nil || covered.To-covered.From >= maxBlocks || covered.To > indexer.MaxBlock {
		return fmt.Errorf("%s is %w: it must cover from 1 to 2³² blocks", name, tapes.ErrForeign)
	}
	return nil
}

func (a *auditor) auditTape(ctx context.Context, tape *tapes.Tape) error {
	if err := CheckRange(tape.Name(), tape.Range()); err != nil {
		return err
	}
	carried, err := replay.Nest(tape)
	if err != nil {
		return err
	}

	a.takeNest(carried, tape.Latest().Nest)
	a.nest.Seal.Span = nest.DefaultSeal.Span
	a.claims = replay.Claims(tape)

	rebuilt, err := a.rebuild(ctx, tape)
	if err != nil || !rebuilt {
		return err
	}
	return a.judge(ctx, func(sealed *segment.Dataset) error { return a.checkParity(ctx, tape, sealed) })
}

// WithDefaultCuts returns a stranger's nest with the usual sizes of cuts. They change no row, and its own could be made to exhaust memory.
func WithDefaultCuts(n *nest.Nest) *nest.Nest {
	safe := *n
	safe.Seal.Rows = nest.DefaultSeal.Rows
	safe.Seal.Bytes = nest.DefaultSeal.Bytes
	return &safe
}

// takeNest sets the nest to audit. The report shows all that decides its rows, so
// that a narrower nest cannot pass for the expected one.
func (a *auditor) takeNest(n *nest.Nest, claimedIdentity string) {
	a.nest = WithDefaultCuts(n)
	a.claimsNest = claimedIdentity == n.Identity()

	a.report.Synthetic = n.ChainID == nest.SyntheticChainID
	a.report.Note("claimed chain", "%d (%s)", n.ChainID, nest.ChainByID(n.ChainID).Name)
	a.report.Note("nest", "%s (%s)", n.Name, n.Identity())
	for _, note := range n.Notes {
		a.report.Note("note", "%s", note)
	}

	table := reports.Table{Title: "the nest that was audited", Columns: []string{"source", "origin", "blocks", "reads"}}
	for _, d := range n.Describe() {
		table.Rows = append(table.Rows, []string{d.Name, d.Origin, d.Blocks, d.Reads})
	}
	a.report.Tables = append(a.report.Tables, table)
}

// judge makes every check of the rows that have been rebuilt.
func (a *auditor) judge(ctx context.Context, checkParity func(*segment.Dataset) error) error {
	world := indexer.NewWorld(nil, nil)
	world.FS = a.options.FS
	dataset, err := indexer.Open(ctx, world, indexer.Options{Dir: a.data, Nest: a.nest})
	if err != nil {
		return err
	}

	sealed := dataset.Sealed()
	verify.Describe(a.report, sealed.Summary())

	// The nest's checks open the dataset themselves, so it is closed before them.
	err = a.judgeOpen(ctx, dataset)
	if err := errors.Join(err, dataset.Close()); err != nil {
		return err
	}

	if err := checkParity(sealed); err != nil {
		return err
	}
	if err := a.runNestChecks(ctx); err != nil {
		return err
	}
	if err := a.checkEntities(ctx); err != nil {
		return err
	}
	return a.checkPublished(sealed, a.options.Data, "published")
}

// judgeOpen does the work that needs the dataset open.
func (a *auditor) judgeOpen(ctx context.Context, dataset *indexer.Dataset) error {
	if err := a.checkTrust(ctx, dataset); err != nil {
		return err
	}
	if err := a.judgeColumns(dataset.Sealed()); err != nil {
		return err
	}
	if err := a.checkDigests(dataset); err != nil {
		return err
	}
	return dataset.BuildEntities(ctx)
}

func (a *auditor) pass(name, format string, args ...any) {
	a.report.Add(reports.Judge(name, fmt.Sprintf(format, args...), nil))
}

func (a *auditor) fail(name string, problems ...string) {
	a.report.Add(reports.Judge(name, "", problems))
}

func (a *auditor) unclear(name, format string, args ...any) {
	a.report.Add(reports.Check{Name: name, Status: reports.Unclear, Summary: fmt.Sprintf(format, args...)})
}
