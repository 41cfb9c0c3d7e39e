package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/audit"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Request describes a backfill for a pool.
type Request struct {
	Store    *store.Store
	Nest     *nest.Nest
	From, To *uint64
	Prove    bool
	// Source, if set, makes it a replay.
	Source *Source
}

func (r Request) job(ctx context.Context, kind Kind) (job Job, err error) {
	job = Job{Kind: kind, Store: r.Store.String(), Key: store.Key(fitted(r.Nest, kind), string(kind)), From: r.From, To: r.To, Prove: r.Prove}
	files, err := r.Nest.Bundle()
	if err != nil {
		return job, err
	}
	if job.Nest, err = r.Store.PutInput(ctx, files); err != nil || r.Source == nil {
		return job, err
	}
	job.From, job.To = cmp.Or(r.From, &r.Source.From), cmp.Or(r.To, &r.Source.To)
	if *job.From < r.Source.From || *job.To > r.Source.To {
		return job, fmt.Errorf("%w: %s has blocks %d to %d", replay.ErrNotCovered, r.Source.Name, r.Source.From, r.Source.To)
	}
	if err := r.Source.upload(ctx, r.Store); err != nil {
		return job, err
	}
	list, err := r.Store.PutInput(ctx, r.Source.entries)
	job.Tapes, job.TapeStore, job.Whole = &list, r.Source.store.String(), len(r.Source.Claims) > 0
	return job, err
}

// Backfill has the pool extend a store's dataset. With ingest.ErrUnresolved, the result is committed all the same.
func (p *Pool) Backfill(ctx context.Context, r Request) (Result, error) {
	kind := Replay
	if r.Source == nil {
		kind = Live
	}
	if _, err := r.Store.Existing(ctx, r.Nest, string(kind), r.From); err != nil {
		return Result{}, err
	}
	job, err := r.job(ctx, kind)
	if err != nil {
		return Result{}, err
	}
	result, err := p.run(ctx, job)
	if err != nil {
		return result, err
	}
	if result.Incomplete {
		return result, fmt.Errorf("%w:\n%s", ingest.ErrUnresolved, strings.Join(result.Unresolved, "\n"))
	} else if r.Source == nil {
		return result, nil
	}
	return result, r.checkClaims(ctx)
}

// checkClaims holds the store's dataset against the tape's digests. A worker sees only those that lie within a span.
func (r Request) checkClaims(ctx context.Context) error {
	d, err := r.Store.Dataset(ctx)
	if err != nil {
		return err
	}
	for _, claim := range r.Source.Claims {
		if !replay.Describes(claim, d.Manifest, d.SealedThrough+1) {
			continue
		} else if digest, err := d.DigestOf(ctx, claim.Range.From, claim.Range.To); err != nil {
			return err
		} else if digest != claim.End.Digest {
			return fmt.Errorf("%w: blocks %d to %d gave %s, and the recording %s", replay.ErrDigest, claim.Range.From, claim.Range.To, digest, claim.End.Digest)
		}
	}
	return nil
}

// Audit has the pool prove each span, and then joins their proofs and checks their rows here.
func (p *Pool) Audit(ctx context.Context, work *store.Store, source *Source, o audit.Options) (*reports.Report, error) {
	if err := audit.CheckRange(source.Name, &source.Range); err != nil {
		return nil, err
	}
	job, err := Request{Store: work, Nest: source.Nest, Prove: source.Proven, Source: source}.job(ctx, Audit)
	if err != nil {
		return nil, err
	}
	whole := audit.Spread{Name: source.Name, Nest: source.Nest, ClaimedNest: source.ClaimedNest, Claims: source.Claims, Proven: source.Proven}
	result, err := p.run(ctx, job)
	if failed, ok := errors.AsType[*Failure](err); ok && failed.ExitCode == exitFailed {
		whole.Refuted = failed.Message
		return audit.Join(ctx, whole, o)
	} else if err != nil {
		return nil, err
	}
	area := work.At(result.Store)
	d, err := area.Dataset(ctx)
	if err != nil {
		return nil, err
	}
	index, err := d.Index(ctx)
	if err == nil {
		err = records(ctx, area, len(index.Spans), func(i int) string { return index.Spans[i].Record }, func(span *store.Span) error {
			whole.Pieces = append(whole.Pieces, audit.Piece{From: span.From, To: span.To, Search: span.Manifest == nil, Findings: span.Findings, Checks: span.Checks})
			return nil
		})
	}
	if whole.Data = filepath.Join(o.Scratch, "spans"); err == nil {
		err = area.Checkout(ctx, d.Manifest, whole.Data)
	}
	if err = errors.Join(err, area.Clear(ctx)); err != nil {
		return nil, err
	}
	if source.published != nil {
		whole.Offered = filepath.Join(o.Scratch, "offered")
		if err := source.store.Checkout(ctx, source.published.Manifest, whole.Offered); store.IsLost(err) {
			whole.Refuted = err.Error()
		} else if err != nil {
			return nil, err
		}
	}
	return audit.Join(ctx, whole, o)
}
