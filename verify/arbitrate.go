package verify

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Side is one of two datasets to compare.
type Side struct{ Name, Data string }

// Diff names the first difference of two datasets in the blocks that both have. If one
// of the witnesses holds the evidence for that block, it says which side is right.
func Diff(ctx context.Context, sides [2]Side, witnesses []*tapes.Tape) (*reports.Report, error) {
	r := reports.New("diff")
	var datasets [2]*segment.Dataset
	for i, side := range sides {
		d, err := segment.Open(vfs.Default, side.Data)
		if err != nil {
			return nil, err
		}
		datasets[i], r.Synthetic = d, r.Synthetic || d.Summary().Synthetic
		r.Note(side.Name, "blocks %d to %d of chain %d, %d rows", d.FromBlock, d.SealedThrough, d.ChainID, d.Rows)
	}
	a, b := datasets[0], datasets[1]
	from, to := max(a.FromBlock, b.FromBlock), min(a.SealedThrough, b.SealedThrough)
	if from > to {
		r.Add(reports.Check{Name: "rows", Status: reports.Unclear, Summary: "nothing was compared: they have no block in common"})
		return r, nil
	}
	found, err := FirstDifference(a, b, from, to)
	if err != nil || found == nil {
		r.Add(reports.Judge("rows", fmt.Sprintf("the same in blocks %d to %d", from, to), nil))
		return r, err
	}
	check := reports.Check{Name: "rows", Status: reports.Fail, Summary: found.Describe(sides[0].Name, sides[1].Name), Data: found}
	for _, tape := range witnesses {
		verdicts, err := testify(ctx, tape, found, sides, datasets)
		if check.Details = append(check.Details, verdicts...); err != nil {
			return nil, err
		}
	}
	check.Details = append(check.Details, found.Diff)
	r.Add(check)
	return r, nil
}

// testify proves the block of a difference from a tape, and holds each side against that.
func testify(ctx context.Context, tape *tapes.Tape, found *Difference, sides [2]Side, datasets [2]*segment.Dataset) (verdicts []string, err error) {
	n, err := replay.Nest(tape)
	if err != nil || !replay.HasEvidence(tape, n) {
		return []string{tape.Name() + " holds no evidence, so it cannot say which is right"}, err
	}
	o := replay.Options{Tape: tape, Nest: n.WithoutEntities(), FS: vfs.NewMem(), Data: "/", From: &found.Block, Settings: ingest.DefaultSettings()}
	o.Settings.To, o.Settings.Prove, o.Strict = &found.Block, true, true
	result, err := replay.Backfill(ctx, o)
	if _, missed := errors.AsType[*tapes.Miss](err); missed || errors.Is(err, proof.ErrWrong) || errors.Is(err, proof.ErrUnknownRules) || errors.Is(err, replay.ErrNotCovered) {
		return []string{fmt.Sprintf("%s does not prove block %d: %v", tape.Name(), found.Block, err)}, nil
	} else if err != nil && !errors.Is(err, ingest.ErrUnresolved) {
		return nil, err
	}
	if found.Column == "result" || found.Column == "reverted" {
		return []string{"no evidence covers the result of an eth_call"}, nil
	}
	proven, err := segment.Open(o.FS, o.Data)
	for i := 0; i < len(sides) && err == nil; i++ {
		var differs *Difference
		differs, err = FirstDifference(proven, datasets[i], found.Block, found.Block)
		verdict := "wrong"
		if differs == nil {
			verdict = "right"
		}
		verdicts = append(verdicts, fmt.Sprintf("%s is %s by the evidence in %s, if block %d is %s",
			sides[i].Name, verdict, tape.Name(), found.Block, result.Proof.Last.Hash))
	}
	return verdicts, err
}

// DiffTapes is Diff for what two tapes give, replayed into an empty folder.
func DiffTapes(ctx context.Context, both [2]*tapes.Tape, scratch string) (*reports.Report, error) {
	var sides [2]Side
	for i, tape := range both {
		n, err := replay.Nest(tape)
		if err != nil {
			return nil, err
		}
		sides[i] = Side{tape.Name(), filepath.Join(scratch, fmt.Sprint(i))}
		_, err = replay.Backfill(ctx, replay.Options{Tape: tape, Nest: n.WithoutEntities(), Data: sides[i].Data, Settings: ingest.DefaultSettings()})
		if err != nil && !errors.Is(err, replay.ErrDigest) && !errors.Is(err, ingest.ErrUnresolved) {
			return nil, err
		}
	}
	return Diff(ctx, sides, both[:])
}
