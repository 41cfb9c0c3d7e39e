package fleet

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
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

// Backfill has the pool extend a store's dataset. If the error is about
// unresolved documents, the result has been committed all the same.
func (p *Pool) Backfill(ctx context.Context, r Request) (Result, error) {
	kind := Live
	if r.Source != nil {
		kind = Replay
	}

	// A worker would refuse a store of another dataset too, but there may be none yet.
	if _, err := r.Store.Existing(ctx, r.Nest, string(kind), r.From); err != nil {
		return Result{}, err
	}
	job, err := r.job(ctx, kind)
	if err != nil {
		return Result{}, err
	}

	result, err := p.run(ctx, job)
	switch {
	case err != nil:
		return result, err
	case result.Incomplete:
		return result, fmt.Errorf("%w:\n%s", indexer.ErrUnresolved, strings.Join(result.Unresolved, "\n"))
	case kind == Replay:
		return result, r.checkClaims(ctx)
	default:
		return result, nil
	}
}

// job stores the request's inputs, and returns a job that names them.
func (r Request) job(ctx context.Context, kind Kind) (Job, error) {
	job := Job{
		Kind:  kind,
		Store: r.Store.String(),
		Key:   store.Key(nestForSpans(r.Nest, kind), string(kind)),
		From:  r.From,
		To:    r.To,
		Prove: r.Prove,
	}

	files, err := r.Nest.Bundle()
	if err != nil {
		return job, err
	}
	job.Nest, err = r.Store.PutInput(ctx, files)
	if err != nil || r.Source == nil {
		return job, err
	}

	err = r.addTapes(ctx, &job)
	return job, err
}

func (r Request) addTapes(ctx context.Context, job *Job) error {
	source := r.Source
	job.From = cmp.Or(r.From, &source.From)
	job.To = cmp.Or(r.To, &source.To)
	if *job.From < source.From || *job.To > source.To {
		return fmt.Errorf("%w: %s has blocks %d to %d", replay.ErrNotCovered, source.Name, source.From, source.To)
	}

	if err := source.upload(ctx, r.Store); err != nil {
		return err
	}
	list, err := r.Store.PutInput(ctx, source.entries)
	if err != nil {
		return err
	}

	job.Tapes = &list
	job.TapeStore = source.store.String()
	job.Whole = len(source.Claims) > 0
	return nil
}

// checkClaims holds the store's dataset against the tape's digests. A worker sees only those that lie within a span.
func (r Request) checkClaims(ctx context.Context) error {
	dataset, err := r.Store.Dataset(ctx)
	if err != nil {
		return err
	}

	for _, claim := range r.Source.Claims {
		if !replay.Describes(claim, dataset.Manifest, dataset.SealedThrough+1) {
			continue
		}

		digest, err := dataset.DigestOf(ctx, claim.Range.From, claim.Range.To)
		if err != nil {
			return err
		}
		if digest != claim.End.Digest {
			return fmt.Errorf("%w: blocks %d to %d gave %s, and the recording %s",
				replay.ErrDigest, claim.Range.From, claim.Range.To, digest, claim.End.Digest)
		}
	}
	return nil
}
