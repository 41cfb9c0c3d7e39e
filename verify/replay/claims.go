package replay

import (
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

// Claims returns the sessions whose digests stand for parts of the tape's range: those that no later one has overtaken.
func Claims(tape *tapes.Tape) (claims []*tapes.Session) {
	covered, below := tape.Range(), uint64(ingest.MaxBlock)
	for _, s := range slices.Backward(tape.Sessions()) {
		if s.Range == nil {
			continue
		}
		if s.Succeeded() && s.End.Digest != "" && s.Nest == tape.Latest().Nest && s.Range.From >= covered.From && s.Range.To < below {
			claims = append(claims, s)
		}
		below = min(below, s.Range.From)
	}
	return claims
}

// Comparable reports whether a tape has a digest of rows that the dataset holds too.
func Comparable(tape *tapes.Tape, m *segment.Manifest) bool {
	return slices.ContainsFunc(Claims(tape), func(s *tapes.Session) bool { return Describes(s, m, m.SealedThrough+1) })
}

// Describes reports whether a session has a digest of rows that a dataset holds below a block.
func Describes(s *tapes.Session, m *segment.Manifest, next uint64) bool {
	return s.Succeeded() && s.Range != nil && s.End.Digest != "" && s.Nest == m.Nest && s.Decoding == m.Decoding && m.FromBlock <= s.Range.From && s.Range.To < next
}

// CheckClaims holds a dataset against those of the sessions' digests that are comparable with it.
func CheckClaims(claims []*tapes.Session, d *ingest.Dataset) error {
	for _, s := range claims {
		if err := checkClaim(s, d); err != nil {
			return err
		}
	}
	return nil
}

// checkClaim holds a dataset against a session's digest, where the two are comparable.
func checkClaim(s *tapes.Session, d *ingest.Dataset) error {
	if !Describes(s, d.Sealed.Manifest, d.Resume().Next) {
		return nil
	}
	return CheckDigest(s, d)
}

// CheckDigest holds a dataset against a session's digest.
func CheckDigest(s *tapes.Session, d *ingest.Dataset) error {
	rows, digest, err := d.Summarize(s.Range.From, s.Range.To)
	if err == nil && (digest != s.End.Digest || rows != s.End.Rows) {
		return fmt.Errorf("%w: blocks %d to %d gave %d rows with digest %s, but the recording gave %d rows with digest %s",
			ErrDigest, s.Range.From, s.Range.To, rows, digest, s.End.Rows, s.End.Digest)
	}
	return err
}

// HasEvidence reports whether a tape says that all of its range was recorded with proofs.
func HasEvidence(tape *tapes.Tape, n *nest.Nest) bool {
	latest := tape.Latest()
	return latest != nil && !slices.ContainsFunc(tape.Sessions(), func(s *tapes.Session) bool {
		recorded, _ := ReadRecorded(&s.Begin) // settings that cannot be read claim nothing
		return !recorded.Prove && (s == latest || s.Command == FollowCommand || s.Replaces != "" && len(n.Factories) > 0)
	})
}
