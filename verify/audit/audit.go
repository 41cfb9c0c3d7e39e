// Package audit holds a published tape against one block hash. It trusts nothing on the tape.
package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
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
	Progress func(ingest.Progress)
}

// Result is an audit's report, with what joins it to the audits of the ranges beside it.
type Result struct {
	*reports.Report
	// Findings is nil if nothing was proven.
	Findings *ingest.Findings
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

func (a *auditor) run(ctx context.Context) (err error) {
	if a.covered == nil || a.covered.To-a.covered.From >= maxBlocks || a.covered.To > ingest.MaxBlock {
		return fmt.Errorf("%s is %w: it must cover from 1 to 2³² blocks", a.tape.Name(), tapes.ErrForeign)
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
	built, err := ingest.Open(ctx, a.FS, a.data, segment.Spec{Nest: a.nest})
	if err != nil {
		return err
	}
	d := built.Sealed.Snapshot()
	verify.Describe(a.Report, d.Summary())
	a.checkTrust()
	if err := errors.Join(a.judgeColumns(d), a.checkDigests(built, claims, sameNest), built.BuildEntities(ctx, slog.New(slog.DiscardHandler)), built.Close()); err != nil {
		return err
	} else if err := checkParity(d); err != nil {
		return err
	} else if err := a.checkNest(ctx); err != nil || a.Data == "" {
		return err
	}
	return a.checkPublished(d)
}

// describeNest shows all that decides the rows, so that a narrower nest cannot pass for the expected one.
func (a *auditor) describeNest() {
	n := a.nest
	a.Synthetic = n.ChainID == nest.SyntheticChainID
	a.Note("claimed chain", "%d (%s)", n.ChainID, nest.ChainByID(n.ChainID).Name)
	a.Note("nest", "%s (%s)", n.Name, n.Identity())
	table := reports.Table{Title: "the nest that was audited", Columns: []string{"source", "emitter", "from block", "decodes"}}
	for _, s := range n.Sources {
		emitter := []string{"any"}
		if s.Address != nil {
			emitter[0] = s.Address.Hex()
		} else if s.Template {
			emitter = nil
		}
		for _, f := range n.Factories {
			if f.Template == s {
				emitter = append(emitter, fmt.Sprintf("%s of %s.%s from block %d", f.Event.Inputs[f.Param].Name, f.Watch.Name, f.Event.Name, f.Start))
			}
		}
		var decodes []string
		for _, d := range slices.Concat(s.Events, s.Functions) {
			decodes = append(decodes, d.Signature)
		}
		table.Rows = append(table.Rows, []string{s.Name, strings.Join(emitter, ", "), fmt.Sprint(s.Start), strings.Join(decodes, " ")})
	}
	for _, c := range n.Samples {
		table.Rows = append(table.Rows, []string{c.Table.Name, c.Contract.Literal, fmt.Sprint(c.Start), fmt.Sprintf("call %#x every %d blocks", c.Calldata, c.Every)})
	}
	for _, derived := range n.Derived {
		if c, d := derived.Call, derived.Document; c != nil {
			table.Rows = append(table.Rows, []string{c.Table.Name, "rows of " + c.On.Name, "", "call " + c.Function.Signature})
		} else {
			table.Rows = append(table.Rows, []string{d.Table.Name, "rows of " + d.On.Name, "", fmt.Sprintf("documents of up to %d bytes, key %q, match %v, senders %v", d.MaxBytes, d.JSONKey, d.JSONMatch, d.Senders)})
		}
	}
	a.Tables = append(a.Tables, table)
}

// replay builds the rows from the evidence if there is any, and else from the answers. It reports whether it could.
func (a *auditor) replay(ctx context.Context) (replayed bool, err error) {
	o := replay.Options{Tape: a.tape, Nest: a.nest, FS: a.FS, Settings: ingest.DefaultSettings(), Strict: true, Progress: a.Progress, Data: filepath.Join(a.Scratch, "proven")}
	var result ingest.Result
	if o.Settings.Prove = replay.HasEvidence(a.tape, a.nest); o.Settings.Prove {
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
	case err == nil || errors.Is(err, ingest.ErrUnresolved) || errors.Is(err, replay.ErrDigest):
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

func (a *auditor) checkTrust() {
	if a.Findings == nil {
		return
	}
	f, check := a.Findings, reports.Check{Name: "trusted hash", Status: reports.Fail}
	claim := fmt.Sprintf("block %d of chain %d (%s)", f.Last.Number, a.nest.ChainID, nest.ChainByID(a.nest.ChainID).Name)
	a.Add(reports.Judge("evidence", fmt.Sprintf("%d headers hash and link, and the transactions and receipts of %d blocks match their roots", f.Headers, f.Bodies), nil))
	switch {
	case a.Trust == nil:
		check.Status, check.Summary = reports.Unclear, fmt.Sprintf("look up %s somewhere that you trust. The tape says %s; if that is right, pass it with --trust", claim, f.Last.Hash)
	case *a.Trust != f.Last.Hash:
		check.Summary = fmt.Sprintf("the tape's %s is %s, not %s", claim, f.Last.Hash, a.Trust)
	default:
		check.Status, check.Summary = reports.Pass, fmt.Sprintf("%s is %s", claim, f.Last.Hash)
	}
	check.Data = f.Last
	if a.Add(check); proof.HasStateSync(a.nest.ChainID) {
		a.Note("not proven", "that no state-sync log was left out: before the Madhugiri fork they lie outside every root")
	}
}

func (a *auditor) checkDigests(d *ingest.Dataset, claims []*tapes.Session, sameNest bool) error {
	check := reports.Check{Name: "digest", Status: reports.Unclear}
	switch {
	case !sameNest:
		check.Status, check.Summary = reports.Fail, "the nest that the tape carries is not the one that it says it ran"
	case len(claims) == 0:
		check.Summary = "the tape has none: its recording did not finish, or waited for documents"
	case slices.ContainsFunc(claims, func(s *tapes.Session) bool { return s.Decoding != nest.DecodingVersion }):
		check.Summary = fmt.Sprintf("the tape's is by other decoding rules than this mynah's, version %d", nest.DecodingVersion)
	default:
		check.Status, check.Summary = reports.Pass, "the rows give the digest on the tape"
		for _, s := range claims {
			if err := replay.CheckDigest(s, d); errors.Is(err, replay.ErrDigest) {
				check.Status, check.Summary = reports.Fail, err.Error()
			} else if err != nil {
				return err
			}
		}
	}
	a.Add(check)
	return nil
}

func (a *auditor) checkParity(ctx context.Context, d *segment.Dataset) error {
	if d.Rows == 0 {
		return nil
	}
	checks, err := parity.Builtin(ctx, a.tape, a.nest, d)
	if _, missed := errors.AsType[*tapes.Miss](err); err != nil && (missed || a.Status == reports.Fail) {
		checks, err = []reports.Check{{Name: "built-in parity", Status: reports.Unclear, Summary: err.Error()}}, nil
	}
	a.Add(checks...)
	return err
}

// checkNest runs the nest's checks and the recomputation of its entities. It never reads parity.toml.
func (a *auditor) checkNest(ctx context.Context) error {
	subject := verify.Subject{Data: a.data, Nest: a.nest, Limits: query.DefaultLimits()}
	names, err := a.nest.Files().List("checks", ".sql")
	var r *reports.Report
	if err == nil && len(names) > 0 {
		if r, err = verify.Checks(ctx, subject, false); err == nil {
			a.Add(r.Checks...)
		}
	}
	if err == nil && len(a.nest.Entities) > 0 {
		if r, err = verify.Entities(ctx, subject); err == nil {
			a.Add(r.Checks...)
		}
	}
	return err
}

func (a *auditor) checkPublished(ours *segment.Dataset) error {
	intact, err := verify.Dataset(vfs.Default, a.Data)
	if err != nil {
		return err
	}
	if intact.Prefix("published "); intact.Status == reports.Fail {
		a.Add(intact.Checks...)
		return nil
	}
	theirs, err := segment.Open(vfs.Default, a.Data)
	if err != nil {
		return err
	}
	check := reports.Judge("published dataset", fmt.Sprintf("its %d rows are the audited ones", theirs.Rows), nil)
	found, err := verify.FirstDifference(ours, theirs, max(ours.FromBlock, theirs.FromBlock), min(ours.SealedThrough, theirs.SealedThrough))
	switch {
	case found != nil:
		check.Status, check.Summary, check.Data = reports.Fail, found.Describe("the audit", "the dataset"), found
	case theirs.ChainID != ours.ChainID || !slices.Equal(slices.Sorted(maps.Keys(theirs.Tables)), slices.Sorted(maps.Keys(ours.Tables))):
		check.Status, check.Summary = reports.Fail, "it is of another chain or nest"
	case theirs.FromBlock != ours.FromBlock || theirs.SealedThrough != ours.SealedThrough:
		check.Status, check.Summary = reports.Unclear, fmt.Sprintf("it has blocks %d to %d, and the tape %d to %d; they agree on those that both have", theirs.FromBlock, theirs.SealedThrough, ours.FromBlock, ours.SealedThrough)
	}
	a.Add(check)
	return err
}
