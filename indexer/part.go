package indexer

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/internal/dataset"
	"github.com/mynah-indexer/mynah/indexer/internal/fetch"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// maxSpans bounds the manifest, which is held in memory.
const maxSpans = 1_000_000

// CheckSpans refuses a range that a dataset could not hold.
func CheckSpans(n *nest.Nest, first, last uint64) error {
	spans := (last - min(last, first)) / n.Seal.Span
	if spans > maxSpans {
		return fmt.Errorf("%w: the range has %d spans, and a dataset at most %d; raise seal_span", ErrSettings, spans, maxSpans)
	}
	return nil
}

// LastBlock returns where a backfill with some settings would end.
func LastBlock(ctx context.Context, world World, n *nest.Nest, s Settings) (last uint64, err error) {
	err = withFetcher(ctx, world, fetch.Options{Nest: n, Settings: s, Family: decode.NewFamily(n)}, func(f *fetch.Fetcher) (err error) {
		last, err = f.LastBlock()
		return err
	})
	return last, err
}

// Clients are what a run asks: nodes and gateways.
type Clients = fetch.Clients

// NewClients returns the clients that some settings describe, for a program that makes its own requests from the tasks of l.
func NewClients(l *loop.Loop, world World, n *nest.Nest, s Settings) (Clients, error) {
	return fetch.NewClients(l, world, n, s)
}

// withFetcher runs work on a loop of its own.
func withFetcher(ctx context.Context, world World, o fetch.Options, work func(*fetch.Fetcher) error) error {
	if err := o.Settings.Check(); err != nil {
		return err
	}

	return loop.Run(ctx, world, func(l *loop.Loop) error {
		fetcher, err := fetch.New(l, world, o)
		if err != nil {
			return err
		}
		return work(fetcher)
	})
}

// Discover finds and stores the children that are announced up to a block, and fetches no row.
func (d *Dataset) Discover(ctx context.Context, s Settings, through uint64) error {
	children := d.stored.Children
	if !children.Any() || children.Searched > through {
		return nil
	}

	children.Forget(children.Searched)
	return withFetcher(ctx, d.world, fetch.Options{Nest: d.stored.Nest, Settings: s, Family: children.Family}, func(f *fetch.Fetcher) error {
		if err := f.Discover(children.Searched, through); err != nil {
			return err
		}
		return children.Save(through + 1)
	})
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

// prepareJob is prepare for a backfill, which may be a part.
func (d *Dataset) prepareJob(ctx context.Context, job *Job) error {
	if err := d.prepare(ctx, &job.Settings); err != nil {
		return err
	}

	if job.Part != nil {
		d.stored.Children.Replace(job.Part.Children, job.Part.Below)
		job.Resume.Discovered = job.Part.Below
	}
	return nil
}

// Lineage lists factories' children by the name of their template.
type Lineage map[string][]decode.Child

// Settled returns each template's children once, at their earliest creation, and oldest first.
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
			if child.Block >= below {
				continue
			}

			text := append([]byte(template), child.Address[:]...)
			hash := sha256.Sum256(binary.BigEndian.AppendUint64(text, child.Block))
			sum += binary.BigEndian.Uint64(hash[:])
		}
	}
	return fmt.Sprintf("%.0x", sum)
}

// Remote is a dataset that was sealed on other machines.
type Remote = dataset.Remote

// Adopt brings a dataset up to a remote one, as a backfill would have.
func Adopt(ctx context.Context, world World, o Options, remote Remote) error {
	d, err := Open(ctx, world, o)
	if err != nil {
		return err
	}
	if err := errors.Join(d.stored.Adopt(ctx, remote), d.Close()); err != nil {
		return err
	}

	// Opening is what fits the hot store to the new segments.
	d, err = Open(ctx, world, o)
	if err != nil {
		return err
	}
	err = d.BuildEntities(ctx)
	if err == nil {
		err = d.stored.RemoveHot()
	}
	return errors.Join(err, d.Close())
}
