package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// checkTrust reports what the evidence proves, and holds its last block against the trusted hash.
func (a *auditor) checkTrust(ctx context.Context, dataset *indexer.Dataset) error {
	if a.findings != nil {
		a.describeEvidence(dataset.Sealed().FromBlock)
		a.compareLast(a.findings.Last, dataset.Sealed().SealedThrough)
		return nil
	}

	last, err := dataset.LastWithRows(ctx)
	if err != nil {
		return err
	}
	a.compareLast(last, dataset.Sealed().SealedThrough)
	return nil
}

func (a *auditor) describeEvidence(firstBlock uint64) {
	f := a.findings
	summary := fmt.Sprintf("%d headers hash and link, and the transactions and receipts of %d blocks match their roots", f.Headers, f.Bodies)

	var calls uint64
	for _, standing := range f.Calls {
		calls += standing.Proven
	}
	if calls > 0 {
		summary += fmt.Sprintf("; %d results of calls follow from proven state", calls)
	}
	a.pass("evidence", "%s", summary)

	// A factory's children may have been announced, by such a log, before the range.
	if len(a.nest.Factories) > 0 {
		firstBlock = min(firstBlock, a.nest.FirstBlock())
	}
	if firstBlock < proof.StateSyncEnd(a.nest.ChainID) {
		a.report.Note("not proven", "that no state-sync log was left out: before the Madhugiri fork they lie outside every root")
	}
}

// compareLast holds the tape's last known block, if it has one, against the trusted hash of block end.
func (a *auditor) compareLast(last *evm.Link, end uint64) {
	trust := a.options.Trust
	block := fmt.Sprintf("block %d of chain %d (%s)", end, a.nest.ChainID, nest.ChainByID(a.nest.ChainID).Name)
	check := reports.Check{Name: "trusted hash", Data: last}

	switch {
	case last == nil || last.Number != end:
		check.Status = reports.Unclear
		check.Summary = fmt.Sprintf("the tape has no evidence and no row of %s, so no hash ties it to the chain", block)
		if trust != nil {
			a.report.Note("not used", "--trust: %s", check.Summary)
			return
		}
	case trust == nil:
		check.Status = reports.Unclear
		check.Summary = fmt.Sprintf("look up %s somewhere that you trust. The tape says %s; if that is right, pass it with --trust", block, last.Hash)
	case *trust != last.Hash:
		check.Status = reports.Fail
		check.Summary = fmt.Sprintf("the tape's %s is %s, not %s", block, last.Hash, trust)
	case a.findings == nil:
		check.Status = reports.Pass
		check.Summary = fmt.Sprintf("the tape names %s rightly, but holds no evidence that ties its rows to that", block)
	default:
		check.Status = reports.Pass
		check.Summary = fmt.Sprintf("%s is %s", block, last.Hash)
	}
	a.report.Add(check)
}

// checkDigests holds the rebuilt rows against what the tape says its recording gave.
func (a *auditor) checkDigests(dataset *indexer.Dataset) error {
	const name = "digest"
	hasOtherRules := func(s *tapes.Session) bool { return s.Decoding != a.nest.Decoding() }

	switch {
	case !a.claimsNest:
		a.fail(name, "the nest that the tape carries is not the one that it says it ran")
		return nil
	case len(a.claims) == 0:
		a.unclear(name, "the tape has none: its recording did not finish, or waited for documents")
		return nil
	case slices.ContainsFunc(a.claims, hasOtherRules):
		a.unclear(name, "the tape's is by other decoding rules than this mynah's, version %d", a.nest.Decoding())
		return nil
	}

	for _, session := range a.claims {
		err := replay.CheckDigest(session, dataset)
		if errors.Is(err, replay.ErrDigest) {
			a.fail(name, err.Error())
			return nil
		}
		if err != nil {
			return err
		}
	}
	a.pass(name, "the rows give the digest on the tape")
	return nil
}

// checkParity has an independent decoder make the rows again.
func (a *auditor) checkParity(ctx context.Context, tape *tapes.Tape, sealed *segment.Dataset) error {
	proven := map[evm.Call]evm.CallResult{}
	if a.findings != nil {
		for _, call := range a.findings.Unanswered {
			proven[call.Call] = call.Result
		}
	}

	checks, err := parity.BuiltinWithCalls(ctx, tape, a.nest, sealed, proven)
	_, missed := errors.AsType[*tapes.Miss](err)
	if err != nil && (missed || a.report.Status == reports.Fail) {
		a.unclear("built-in parity", "%v", err)
		return nil
	}

	// That a range has no row can be proven too.
	a.report.Add(slices.DeleteFunc(checks, parity.FoundNoRow)...)
	return err
}

func (a *auditor) subject() verify.Subject {
	return verify.Subject{Data: a.data, Nest: a.nest, Limits: query.DefaultLimits()}
}

// runNestChecks runs the SQL in the nest's checks folder. The nest's parity.toml names programs, and is never read.
func (a *auditor) runNestChecks(ctx context.Context) error {
	names, err := a.nest.Files().List("checks", ".sql")
	if err != nil || len(names) == 0 {
		return err
	}

	report, err := verify.Checks(ctx, a.subject(), false)
	// A check may read an entity, for one, which a slice of the nest's range cannot have.
	if errors.Is(err, query.ErrStatement) || errors.Is(err, query.ErrLimit) {
		a.unclear("checks", "one cannot run: %v", err)
		return nil
	}
	if err != nil {
		return err
	}

	a.report.Add(report.Checks...)
	return nil
}

// checkEntities computes the nest's entities again from the rows.
func (a *auditor) checkEntities(ctx context.Context) error {
	if len(a.nest.Entities) == 0 {
		return nil
	}

	report, err := verify.Entities(ctx, a.subject())
	if err != nil {
		return err
	}
	a.report.Add(report.Checks...)
	return nil
}

// checkPublished compares the dataset in a folder, if one is named, with the audited rows.
func (a *auditor) checkPublished(ours *segment.Dataset, dir, label string) error {
	if dir == "" {
		return nil
	}

	intact, err := verify.Dataset(vfs.Default, dir)
	if err != nil {
		return err
	}
	if intact.Status == reports.Fail {
		intact.Prefix(label + " ")
		a.report.Add(intact.Checks...)
		return nil
	}

	theirs, err := segment.Open(vfs.Default, dir)
	if err != nil {
		return err
	}
	difference, err := verify.FirstDifference(ours, theirs, max(ours.FromBlock, theirs.FromBlock), min(ours.SealedThrough, theirs.SealedThrough))
	if err != nil {
		return err
	}

	name := label + " dataset"
	sameTables := slices.Equal(slices.Sorted(maps.Keys(theirs.Tables)), slices.Sorted(maps.Keys(ours.Tables)))
	switch {
	case difference != nil:
		a.report.Add(reports.Check{Name: name, Status: reports.Fail, Summary: difference.Describe("the audit", "the dataset"), Data: difference})
	case theirs.ChainID != ours.ChainID || !sameTables:
		a.fail(name, "it is of another chain or nest")
	case theirs.FromBlock != ours.FromBlock || theirs.SealedThrough != ours.SealedThrough:
		a.unclear(name, "it has blocks %d to %d, and the tape %d to %d; they agree on those that both have",
			theirs.FromBlock, theirs.SealedThrough, ours.FromBlock, ours.SealedThrough)
	default:
		a.pass(name, "its %d rows are the audited ones", theirs.Rows)
	}
	return nil
}
