package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Lineage lists children by the name of their template.
type Lineage map[string][]decode.Child

// Settled returns each template's children once, at their earliest creation and oldest first.
func (l Lineage) Settled() Lineage {
	settled := Lineage{}
	for template, found := range l {
		var children decode.Children
		children.Add(found)
		settled[template] = children.Before(MaxBlock + 1)
	}
	return settled
}

// Addresses returns, in lower case, those of the children that were created below a block.
func (l Lineage) Addresses(below uint64) map[string][]string {
	all := map[string][]string{}
	for template, children := range l {
		for _, child := range children {
			if child.Block < below {
				all[template] = append(all[template], strings.ToLower(child.Address.Hex()))
			}
		}
	}
	return all
}

// Fingerprint tells apart lineages whose children below a block differ. It is empty if there are none.
func (l Lineage) Fingerprint(below uint64) string {
	var sum uint64
	for template, children := range l {
		for _, child := range children {
			if child.Block < below {
				hash := sha256.Sum256(binary.BigEndian.AppendUint64(append([]byte(template), child.Address[:]...), child.Block))
				sum += binary.BigEndian.Uint64(hash[:])
			}
		}
	}
	return fmt.Sprintf("%.0x", sum)
}

// Part makes a backfill one of many that share a range. It is told the children that the others found.
type Part struct {
	// Children must have all that were announced below block Below. The rest are searched for.
	Children Lineage
	Below    uint64
	// SearchOnly fetches no row. The result has the children that were found.
	SearchOnly bool
}

// OnlySearches reports SearchOnly of a part that may be nil.
func (p *Part) OnlySearches() bool { return p != nil && p.SearchOnly }

// takeChildren replaces the dataset's children by those of a lineage below a block.
func (d *Dataset) takeChildren(l Lineage, below uint64) {
	d.family, d.discovered = decode.NewFamily(d.nest), below
	for template, children := range d.family {
		children.Add(l[template.Name])
		children.Forget(below)
	}
}

// lineage returns the children that were announced in the blocks from from to next-1.
func (d *Dataset) lineage(from, next uint64) Lineage {
	l := Lineage{}
	for template, children := range d.family {
		l[template.Name] = children.Before(next)[len(children.Before(from)):]
	}
	return l
}

// Elsewhere is a dataset that was sealed on other machines.
type Elsewhere struct {
	Manifest *segment.Manifest
	Children Lineage
	// Fetch writes out a file, and fails unless it matches its hash.
	Fetch func(segment.Segment, io.Writer) error
}

// Adopt brings the dataset in dir up to one from elsewhere, as a backfill would have.
func Adopt(ctx context.Context, files vfs.FS, dir string, spec segment.Spec, from Elsewhere, log *slog.Logger) error {
	// It is opened again for the entities, because opening is what fits the hot store to the segments.
	for _, step := range []func(*Dataset) error{
		func(d *Dataset) error { return d.adopt(ctx, from, log) },
		func(d *Dataset) error {
			if err := d.BuildEntities(ctx, log); err != nil {
				return err
			}
			return d.removeHot()
		},
	} {
		d, err := Open(ctx, files, dir, spec)
		if err != nil {
			return err
		}
		if err := errors.Join(step(d), d.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dataset) adopt(ctx context.Context, from Elsewhere, log *slog.Logger) error {
	m, own := from.Manifest, d.Sealed.Cuts
	if m.Nest != d.Sealed.Nest || m.Decoding != d.Sealed.Decoding || !maps.EqualFunc(m.Columns, d.Sealed.Columns, slices.Equal) {
		return fmt.Errorf("%w: the store was built from another nest, or by other decoding rules", segment.ErrMismatch)
	}
	same := 0
	for same < min(len(own), len(m.Cuts)) && own[same].Range == m.Cuts[same].Range && slices.Equal(own[same].Tree, m.Cuts[same].Tree) {
		same++
	}
	if same < min(len(own), len(m.Cuts)) && !own[same].Provisional && !own[same].Incomplete && !m.Cuts[same].Provisional && !m.Cuts[same].Incomplete {
		return fmt.Errorf("%w: %s and the store have other rows from block %d on; use another --data folder", segment.ErrMismatch, d.dir, own[same].From)
	}
	if same == len(m.Cuts) || d.Sealed.Next() > m.SealedThrough+1 {
		return nil
	}
	if err := m.CheckKeepsDocuments(d.Sealed.Manifest); err != nil {
		return err
	} else if err := d.dropUnfinal(ctx, log); err != nil {
		return err
	}
	if next := m.SealedThrough + 1; len(d.family) > 0 && d.discovered < next {
		d.takeChildren(from.Children, next)
		if err := d.saveChildren(next); err != nil {
			return err
		}
	}
	take := func() error { return d.Sealed.Adopt(m, m.Cuts[same:], from.Fetch) }
	if same < len(own) && (d.Sealed.Summary().Incomplete || m.Summary().Incomplete) {
		return d.revise(own[same].From, take)
	}
	return take()
}
