package replay

import (
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

// Claims returns the sessions whose digests stand for parts of the tape's range: those that no later one has overtaken.
func Claims(tape *tapes.Tape) []*tapes.Session {
	var claims []*tapes.Session
	overtakenFrom := uint64(indexer.MaxBlock)

	for _, s := range slices.Backward(tape.Sessions()) {
		if s.Range == nil {
			continue
		}

		inRange := s.Range.From >= tape.Range().From && s.Range.To < overtakenFrom
		if hasDigest(s) && inRange && s.Nest == tape.Latest().Nest {
			claims = append(claims, s)
		}
		overtakenFrom = min(overtakenFrom, s.Range.From)
	}
	return claims
}

func hasDigest(s *tapes.Session) bool {
	return s.Succeeded() && s.Range != nil && s.End.Digest != ""
}

// Comparable reports whether a tape has a digest of rows that the dataset holds too.
func Comparable(tape *tapes.Tape, m *segment.Manifest) bool {
	return slices.ContainsFunc(Claims(tape), func(s *tapes.Session) bool { return Describes(s, m, m.SealedThrough+1) })
}

// Describes reports whether a session has a digest of rows that a dataset holds below a block.
func Describes(s *tapes.Session, m *segment.Manifest, next uint64) bool {
	sameRules := s.Nest == m.Nest && s.Decoding == m.Decoding
	return hasDigest(s) && sameRules && m.FromBlock <= s.Range.From && s.Range.To < next
}

// CheckClaims holds a dataset against those of the sessions' digests that are comparable with it.
func CheckClaims(claims []*tapes.Session, d *indexer.Dataset) error {
	for _, s := range claims {
		if err := checkClaim(s, d); err != nil {
			return err
		}
	}
	return nil
}

// checkClaim holds a dataset against a session's digest, where the two are comparable.
func checkClaim(s *tapes.Session, d *indexer.Dataset) error {
	if !Describes(s, d.Sealed().Manifest, d.Unfinal()) {
		return nil
	}
	return CheckDigest(s, d)
}

// CheckDigest holds a dataset against a session's digest.
func CheckDigest(s *tapes.Session, d *indexer.Dataset) error {
	rows, digest, err := d.Summarize(s.Range.From, s.Range.To)
	if err == nil && (digest != s.End.Digest || rows != s.End.Rows) {
		return fmt.Errorf("%w: blocks %d to %d gave %d rows with digest %s, but the recording gave %d rows with digest %s",
			ErrDigest, s.Range.From, s.Range.To, rows, digest, s.End.Rows, s.End.Digest)
	}
	return err
}
