package audit

import (
	"context"
	"errors"
	"path/filepath"
	"strings"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
	"github.com/mynah-indexer/mynah/verify/replay"
)

const withoutProve = "the tape, or a part of it, was made without --prove"

// rebuild makes the rows from the tape's evidence or, if that cannot be used, from its answers alone.
// It reports false if the tape has been shown to be wrong, so that there are no rows to judge.
func (a *auditor) rebuild(ctx context.Context, tape *tapes.Tape) (rebuilt bool, err error) {
	if recording.HasEvidence(tape, a.nest) {
		err = a.replay(ctx, tape, true)
	} else {
		a.unproven = withoutProve
	}

	if errors.Is(err, proof.ErrUnknownRules) {
		a.unproven = firstCause(err)
		a.unclear("evidence", "%s", a.unproven)
	}
	if a.unproven != "" {
		err = a.replay(ctx, tape, false)
	}

	_, missed := errors.AsType[*tapes.Miss](err)
	lacksWhatItClaims := (missed || errors.Is(err, replay.ErrNotCovered)) && tape.Latest().Succeeded()

	switch {
	case err == nil, errors.Is(err, indexer.ErrUnresolved), errors.Is(err, replay.ErrDigest):
		// Documents and digests have checks of their own.
		return true, nil
	case errors.Is(err, proof.ErrWrong), lacksWhatItClaims:
		a.findings = nil
		a.fail("evidence", strings.Split(firstCause(err), "\n")...)
		return false, nil
	default:
		return false, err
	}
}

func (a *auditor) replay(ctx context.Context, tape *tapes.Tape, prove bool) error {
	folder := "recorded"
	if prove {
		folder = "proven"
	}
	a.data = filepath.Join(a.options.Scratch, folder)

	settings := indexer.DefaultSettings()
	settings.Prove = prove
	result, err := replay.Backfill(ctx, replay.Options{
		Tape:     tape,
		Nest:     a.nest,
		Data:     a.data,
		FS:       a.options.FS,
		Settings: settings,
		Strict:   prove,
		Progress: a.options.Progress,
	})

	// A replay without proofs may still turn to them for a part of the range, which proves nothing of the whole.
	a.findings = nil
	if prove {
		a.findings = result.Proof
	}
	return err
}

// firstCause leaves out the advice about endpoints that surrounds a proof's own words.
func firstCause(err error) string {
	exhausted, ok := errors.AsType[*rpc.ExhaustedError](err)
	if ok && len(exhausted.Unwrap()) > 0 {
		return exhausted.Unwrap()[0].Error()
	}
	return err.Error()
}
