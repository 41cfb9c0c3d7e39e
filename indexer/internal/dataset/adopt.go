package dataset

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Remote is a dataset that was sealed on other machines.
type Remote struct {
	Manifest *segment.Manifest
	// Children lists its factories' children by the name of their template.
	Children map[string][]decode.Child
	// Fetch writes out a file, and fails unless it matches its hash.
	Fetch func(segment.Segment, io.Writer) error
}

// Adopt takes over the cuts of a remote dataset that this one lacks. The dataset must
// then be opened again, because opening is what fits the hot store to the segments.
func (d *Dataset) Adopt(ctx context.Context, remote Remote) error {
	theirs, ours := remote.Manifest, d.Sealed.Manifest
	if theirs.Nest != ours.Nest || theirs.Decoding != ours.Decoding || !maps.EqualFunc(theirs.Columns, ours.Columns, slices.Equal) {
		return fmt.Errorf("%w: the store was built from another nest, or by other decoding rules", segment.ErrMismatch)
	}

	shared := min(len(ours.Cuts), len(theirs.Cuts))
	same := 0
	for same < shared && sameRows(ours.Cuts[same], theirs.Cuts[same]) {
		same++
	}
	if same < shared && isSettled(ours.Cuts[same]) && isSettled(theirs.Cuts[same]) {
		return fmt.Errorf("%w: %s and the store have other rows from block %d on; use another folder", segment.ErrMismatch, d.dir, ours.Cuts[same].From)
	}
	next := theirs.SealedThrough + 1
	if same == len(theirs.Cuts) || d.Sealed.Next() > next {
		return nil
	}

	if err := theirs.CheckKeepsDocuments(ours); err != nil {
		return err
	}
	if err := d.DropUnfinal(ctx); err != nil {
		return err
	}
	if d.Children.Any() && d.Children.Searched < next {
		d.Children.Replace(remote.Children, next)
		if err := d.Children.Save(next); err != nil {
			return err
		}
	}

	take := func() error { return d.Sealed.Adopt(theirs, theirs.Cuts[same:], remote.Fetch) }
	changesRows := same < len(ours.Cuts) && (ours.Summary().Incomplete || theirs.Summary().Incomplete)
	if changesRows {
		return d.revise(ours.Cuts[same].From, take)
	}
	return take()
}

func sameRows(a, b segment.Cut) bool {
	return a.Range == b.Range && slices.Equal(a.Tree, b.Tree)
}

// isSettled reports whether a cut will never be replaced.
func isSettled(cut segment.Cut) bool {
	return !cut.Provisional && !cut.Incomplete
}
