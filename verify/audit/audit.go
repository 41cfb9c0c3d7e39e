// Package audit holds a published tape against one block hash. It trusts nothing on the tape.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/recording"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// maxBlocks bounds the time that a tape can take by claiming a range with nothing in it.
const maxBlocks = 1 << 32

const withoutProve = "the tape, or a part of it, was made without --prove"

// Options describes an audit.
type Options struct {
	// Trust is the hash of the range's last block, from somewhere other than the tape.
	Trust *evm.Hash
	// Data, if set, is a published dataset to compare.
	Data          string
	AllowRecorded bool
	// Scratch is an empty folder, and the only one that is written to.
	Scratch string
	// FS, if set, holds the scratch folder. The nest must then have no checks or entities.
	FS       vfs.FS
	Progress func(indexer.FetchProgress)
}

// Result is an audit's report, with what joins it to the audits of the ranges beside it.
type Result struct {
	*reports.Report
	// Findings is nil if nothing was proven.
	Findings *indexer.Findings
}

type auditor struct {
	Options
	Result
	tape    *tapes.Tape
	nest    *nest.Nest
	covered *tapes.Range
	data    string
	// unproven says why no row is proven, if none is.
	unproven string
}

// File audits the tape, or the folder of tapes, at a path.
func File(ctx context.Context, path string, o Options) (Result, error) {
	tape, err := tapes.Open(path)
	if errors.Is(err, tapes.ErrDamaged) {
		r := reports.New("audit")
		r.Add(reports.Judge("tape", "", []string{err.Error()}))
		return Result{Report: r}, nil
	} else if err != nil {
		return Result{}, err
	}
	defer tape.Close()
	return Tape(ctx, tape, o)
}

// Tape audits a tape.
func Tape(ctx context.Context, tape *tapes.Tape, o Options) (Result, error) {
	a := auditor{Options: o, Result: Result{Report: reports.New("audit")}, tape: tape, covered: tape.Range()}
	a.FS = cmp.Or(a.FS, vfs.Default)
	a.Note("tape", "%s (%s)", tape.Name(), tape.Hash())
	intact := make(chan error, 1)
	go func() { intact <- tape.Verify() }()
	err := a.run(ctx)
	if damage := <-intact; errors.Is(damage, tapes.ErrDamaged) {
		a.Add(reports.Judge("tape", "", []string{damage.Error()}))
		return a.Result, nil
	} else if err = cmp.Or(err, damage); err != nil {
		return a.Result, err
	}
	a.Add(reports.Judge("tape", fmt.Sprintf("%d records match their hashes and their chain", tape.Len()), nil))
	return a.Result, nil
}

// CheckRange refuses a range that is too long to audit, or nil.
func CheckRange(name string, covered *tapes.Range) error {
	if covered == nil || covered.To-covered.From >= maxBlocks || covered.To > indexer.MaxBlock {
		return fmt.Errorf("%s is %w: it must cover from 1 to 2³² blocks", name, tapes.ErrForeign)
	}
	return nil
}

func (a *auditor) run(ctx context.Context) (err error) {
	if err := CheckRange(a.tape.Name(), a.covered); err != nil {
		return err
	}
	if a.nest, err = replay.Nest(a.tape); err != nil {
		return err
	}
	a.describeNest()
	sameNest := a.tape.Latest().Nest == a.nest.Identity()
	a.nest = Tamed(a.nest)
	a.nest.Seal.Span = nest.DefaultSeal.Span
	if replayed, err := a.replay(ctx); err != nil || !replayed {
		return err
	}
	return a.judge(ctx, replay.Claims(a.tape), sameNest, func(d *segment.Dataset) error { return a.checkParity(ctx, d) })
}

// Tamed returns a stranger's nest with the usual cuts. They change no row, and its own could be made to exhaust memory.
func Tamed(n *nest.Nest) *nest.Nest {
	tamed := *n
	tamed.Seal.Rows, tamed.Seal.Bytes = nest.DefaultSeal.Rows, nest.DefaultSeal.Bytes
	return &tamed
}

// judge makes every check of the rows that have been built.
func (a *auditor) judge(ctx context.Context, claims []*tapes.Session, sameNest bool, checkParity func(*segment.Dataset) error) error {
	world := indexer.NewWorld(nil, nil)
	world.FS = a.FS
	built, err := indexer.Open(ctx, world, indexer.Options{Dir: a.data, Nest: a.nest})
	if err != nil {
		return err
	}
	d := built.Sealed()
	verify.Describe(a.Report, d.Summary())
	if err := errors.Join(a.checkTrust(ctx, built), a.judgeColumns(d), a.checkDigests(built, claims, sameNest), built.BuildEntities(ctx), built.Close()); err != nil {
		return err
	} else if err := checkParity(d); err != nil {
		return err
	} else if err := a.checkNest(ctx); err != nil {
		return err
	}
	return a.checkPublished(d, a.Data, "published")
}

// describeNest shows all that decides the rows, so that a narrower nest cannot pass for the expected one.
func (a *auditor) describeNest() {
	n := a.nest
	a.Synthetic = n.ChainID == nest.SyntheticChainID
	a.Note("claimed chain", "%d (%s)", n.ChainID, nest.ChainByID(n.ChainID).Name)
	a.Note("nest", "%s (%s)", n.Name, n.Identity())
	for _, note := range n.Notes {
		a.Note("note", "%s", note)
	}

	table := reports.Table{Title: "the nest that was audited", Columns: []string{"source", "origin", "blocks", "reads"}}
	for _, d := range n.Describe() {
		table.Rows = append(table.Rows, []string{d.Name, d.Origin, d.Blocks, d.Reads})
	}
	a.Tables = append(a.Tables, table)
}

// replay builds the rows from the evidence if there is any, and else from the answers. It reports whether it could.
func (a *auditor) replay(ctx context.Context) (replayed bool, err error) {
	o := replay.Options{Tape: a.tape, Nest: a.nest, FS: a.FS, Settings: indexer.DefaultSettings(), Strict: true, Progress: a.Progress, Data: filepath.Join(a.Scratch, "proven")}
	var result indexer.Result
	if o.Settings.Prove = recording.HasEvidence(a.tape, a.nest); o.Settings.Prove {
		result, err = replay.Backfill(ctx, o)
	} else {
		a.unproven = withoutProve
	}
	if errors.Is(err, proof.ErrUnknownRules) {
		a.unproven = err.Error()
		a.Add(reports.Check{Name: "evidence", Status: reports.Unclear, Summary: a.unproven})
	}
	if a.unproven != "" {
		o.Settings.Prove, o.Strict, o.Data = false, false, filepath.Join(a.Scratch, "recorded")
		result, err = replay.Backfill(ctx, o)
	}
	_, missed := errors.AsType[*tapes.Miss](err)
	switch a.data, a.Findings = o.Data, result.Proof; {
	case err == nil || errors.Is(err, indexer.ErrUnresolved) || errors.Is(err, replay.ErrDigest):
		return true, nil
	case errors.Is(err, proof.ErrWrong), (missed || errors.Is(err, replay.ErrNotCovered)) && a.tape.Latest().Succeeded():
		a.Findings = nil
		a.Add(reports.Judge("evidence", "", strings.Split(firstCause(err), "\n")))
		return false, nil
	}
	return false, err
}

// firstCause leaves out the advice about endpoints that surrounds a proof's own words.
func firstCause(err error) string {
	if exhausted, ok := errors.AsType[*rpc.ExhaustedError](err); ok && len(exhausted.Unwrap()) > 0 {
		return exhausted.Unwrap()[0].Error()
	}
	return err.Error()
}
