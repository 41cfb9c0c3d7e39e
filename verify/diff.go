package verify

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Side is one of two datasets to compare: what to call it, and its folder.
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
		datasets[i] = d
		r.Synthetic = r.Synthetic || d.Summary().Synthetic
		r.Note(side.Name, "blocks %d to %d of chain %d, %d rows", d.FromBlock, d.SealedThrough, d.ChainID, d.Rows)
	}

	a, b := datasets[0], datasets[1]
	from := max(a.FromBlock, b.FromBlock)
	to := min(a.SealedThrough, b.SealedThrough)
	if from > to {
		r.Add(unclear("rows", "nothing was compared: they have no block in common"))
		return r, nil
	}

	found, err := FirstDifference(a, b, from, to)
	if err != nil {
		return nil, err
	}
	if found == nil {
		summary := fmt.Sprintf("the same in blocks %d to %d", from, to)
		if a.FromBlock != b.FromBlock || a.SealedThrough != b.SealedThrough {
			summary += "; the other blocks are on one side only, and were not compared"
		}
		r.Add(reports.Judge("rows", summary, nil))
		return r, nil
	}

	check := reports.Check{Name: "rows", Status: reports.Fail, Summary: found.Describe(sides[0].Name, sides[1].Name), Data: found}
	for _, tape := range witnesses {
		verdicts, err := judgeByEvidence(ctx, tape, found, sides, datasets)
		if err != nil {
			return nil, err
		}
		check.Details = append(check.Details, verdicts...)
	}
	check.Details = append(check.Details, found.Diff)
	r.Add(check)
	return r, nil
}

// judgeByEvidence proves the block of a difference from a tape, and holds each side against that.
func judgeByEvidence(ctx context.Context, tape *tapes.Tape, found *Difference, sides [2]Side, datasets [2]*segment.Dataset) ([]string, error) {
	n, err := replay.Nest(tape)
	if err != nil {
		return nil, err
	}
	if !recording.HasEvidence(tape, n) {
		return []string{tape.Name() + " holds no evidence, so it cannot say which is right"}, nil
	}

	settings := indexer.DefaultSettings()
	settings.To = &found.Block
	settings.Prove = true
	run := replay.Options{Tape: tape, Nest: n.WithoutEntities(), FS: vfs.NewMem(), Data: "/", From: &found.Block, Settings: settings, Strict: true}
	result, err := replay.Backfill(ctx, run)
	switch {
	case isUnproven(err):
		return []string{fmt.Sprintf("%s does not prove block %d: %v", tape.Name(), found.Block, err)}, nil
	case err != nil && !errors.Is(err, indexer.ErrUnresolved):
		return nil, err
	case found.Column == "result" || found.Column == "reverted":
		return []string{"no evidence covers the result of an eth_call"}, nil
	}

	proven, err := segment.Open(run.FS, run.Data)
	if err != nil {
		return nil, err
	}
	var verdicts []string
	for i, side := range sides {
		differs, err := FirstDifference(proven, datasets[i], found.Block, found.Block)
		if err != nil {
			return nil, err
		}
		verdict := "right"
		if differs != nil {
			verdict = "wrong"
		}
		verdicts = append(verdicts, fmt.Sprintf("%s is %s by the evidence in %s, if block %d is %s",
			side.Name, verdict, tape.Name(), found.Block, result.Proof.Last.Hash))
	}
	return verdicts, nil
}

// isUnproven reports whether a proving replay failed for what the tape holds or lacks.
func isUnproven(err error) bool {
	_, missed := errors.AsType[*tapes.Miss](err)
	return missed || errors.Is(err, proof.ErrWrong) || errors.Is(err, proof.ErrUnknownRules) || errors.Is(err, replay.ErrNotCovered)
}

// DiffTapes is Diff for the datasets that two tapes give. It replays them into an empty folder.
func DiffTapes(ctx context.Context, both [2]*tapes.Tape, scratch string) (*reports.Report, error) {
	var sides [2]Side
	for i, tape := range both {
		n, err := replay.Nest(tape)
		if err != nil {
			return nil, err
		}

		sides[i] = Side{Name: tape.Name(), Data: filepath.Join(scratch, fmt.Sprint(i))}
		_, err = replay.Backfill(ctx, replay.Options{Tape: tape, Nest: n.WithoutEntities(), Data: sides[i].Data, Settings: indexer.DefaultSettings()})
		sealed := err == nil || errors.Is(err, replay.ErrDigest) || errors.Is(err, indexer.ErrUnresolved)
		if !sealed {
			return nil, err
		}
	}
	return Diff(ctx, sides, both[:])
}
