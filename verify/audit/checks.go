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

func (a *auditor) checkTrust(ctx context.Context, built *indexer.Dataset) (err error) {
	var last *evm.Link
	if f := a.Findings; f != nil {
		a.Add(reports.Judge("evidence", fmt.Sprintf("%d headers hash and link, and the transactions and receipts of %d blocks match their roots", f.Headers, f.Bodies), nil))
		if last = f.Last; proof.HasStateSync(a.nest.ChainID) {
			a.Note("not proven", "that no state-sync log was left out: before the Madhugiri fork they lie outside every root")
		}
	} else if last, err = built.LastWithRows(ctx); err != nil {
		return err
	}
	end, check := built.Sealed().SealedThrough, reports.Check{Name: "trusted hash", Status: reports.Unclear}
	claim := fmt.Sprintf("block %d of chain %d (%s)", end, a.nest.ChainID, nest.ChainByID(a.nest.ChainID).Name)
	switch {
	case last == nil || last.Number != end:
		if check.Summary = fmt.Sprintf("the tape has no evidence and no row of %s, so no hash ties it to the chain", claim); a.Trust != nil {
			a.Note("not used", "--trust: %s", check.Summary)
			return nil
		}
	case a.Trust == nil:
		check.Summary = fmt.Sprintf("look up %s somewhere that you trust. The tape says %s; if that is right, pass it with --trust", claim, last.Hash)
	case *a.Trust != last.Hash:
		check.Status, check.Summary = reports.Fail, fmt.Sprintf("the tape's %s is %s, not %s", claim, last.Hash, a.Trust)
	case a.Findings == nil:
		check.Status, check.Summary = reports.Pass, fmt.Sprintf("the tape names %s rightly, but holds no evidence that ties its rows to that", claim)
	default:
		check.Status, check.Summary = reports.Pass, fmt.Sprintf("%s is %s", claim, last.Hash)
	}
	check.Data = last
	a.Add(check)
	return nil
}

func (a *auditor) checkDigests(d *indexer.Dataset, claims []*tapes.Session, sameNest bool) error {
	check := reports.Check{Name: "digest", Status: reports.Unclear}
	switch {
	case !sameNest:
		check.Status, check.Summary = reports.Fail, "the nest that the tape carries is not the one that it says it ran"
	case len(claims) == 0:
		check.Summary = "the tape has none: its recording did not finish, or waited for documents"
	case slices.ContainsFunc(claims, func(s *tapes.Session) bool { return s.Decoding != a.nest.Decoding() }):
		check.Summary = fmt.Sprintf("the tape's is by other decoding rules than this mynah's, version %d", a.nest.Decoding())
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
	checks, err := parity.Builtin(ctx, a.tape, a.nest, d)
	if _, missed := errors.AsType[*tapes.Miss](err); err != nil && (missed || a.Status == reports.Fail) {
		checks, err = []reports.Check{{Name: "built-in parity", Status: reports.Unclear, Summary: err.Error()}}, nil
	}
	a.Add(slices.DeleteFunc(checks, parity.FoundNoRow)...) // that a range has no row can be proven too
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
		} else if errors.Is(err, query.ErrStatement) || errors.Is(err, query.ErrLimit) { // as when it reads an entity that a slice cannot have
			a.Add(reports.Check{Name: "checks", Status: reports.Unclear, Summary: "one cannot run: " + err.Error()})
			err = nil
		}
	}
	if err == nil && len(a.nest.Entities) > 0 {
		if r, err = verify.Entities(ctx, subject); err == nil {
			a.Add(r.Checks...)
		}
	}
	return err
}

func (a *auditor) checkPublished(ours *segment.Dataset, dir, label string) error {
	if dir == "" {
		return nil
	}
	intact, err := verify.Dataset(vfs.Default, dir)
	if err != nil {
		return err
	}
	if intact.Prefix(label + " "); intact.Status == reports.Fail {
		a.Add(intact.Checks...)
		return nil
	}
	theirs, err := segment.Open(vfs.Default, dir)
	if err != nil {
		return err
	}
	check := reports.Judge(label+" dataset", fmt.Sprintf("its %d rows are the audited ones", theirs.Rows), nil)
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
