// Package live runs the indexer against endpoints, and writes tapes: recorded, extended, or cut from others.
package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/build"
	"github.com/mynah-indexer/mynah/harness/internal/endpoint"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Options describes one live run.
type Options struct {
	Nest *nest.Nest
	Data string
	// From defaults to the dataset's first block, or the nest's. Settings.Resume is ignored.
	From     *uint64
	Settings ingest.Settings

	// The rest are optional.
	Part      *ingest.Part
	Recorder  *tapes.Recorder
	Transport http.RoundTripper
	Clock     env.Clock
	FS        vfs.FS
	Log       *slog.Logger
	Progress  func(ingest.Progress)
	Monitor   env.Monitor
	// Order is as in env.World.
	Order func(n int) int
}

func (o Options) world() env.World {
	world := env.NewWorld(o.Transport, cmp.Or(o.Log, slog.New(slog.DiscardHandler)))
	world.Clock, world.FS = cmp.Or(o.Clock, world.Clock), cmp.Or(o.FS, world.FS)
	world.Monitor, world.Order = cmp.Or(o.Monitor, world.Monitor), o.Order
	if o.Transport == nil {
		world.Transport = endpoint.New(&tapes.Secrets{}).Transport()
	}
	if o.Recorder != nil {
		world.Transport, world.Journal = o.Recorder.Transport(world.Transport), o.Recorder
	}
	return world
}

func (o Options) open(ctx context.Context) (*ingest.Dataset, error) {
	return ingest.Open(ctx, cmp.Or(o.FS, vfs.Default), o.Data, segment.Spec{Nest: o.Nest, Origin: "live", From: o.From, DefaultFrom: o.Nest.FirstBlock()})
}

// LastBlock returns where a backfill would end.
func LastBlock(ctx context.Context, o Options) (uint64, error) {
	return ingest.LastBlock(ctx, o.world(), o.Nest, o.Settings)
}

// Backfill indexes a range of final blocks.
func Backfill(ctx context.Context, o Options) (result ingest.Result, err error) {
	world := o.world()
	dataset, err := o.open(ctx)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, dataset.Close()) }()
	job := ingest.Job{Settings: o.Settings, Progress: o.Progress, Part: o.Part}
	if job.Resume, err = dataset.ResumeLive(ctx); err != nil {
		return result, err
	} else if job.Resume.Next > job.Resume.First {
		world.Log.Info("continuing the dataset", "first_block", job.Resume.First, "next_block", job.Resume.Next)
	}
	if o.Recorder == nil {
		return dataset.Backfill(ctx, world, job)
	} else if o.Part.OnlySearches() {
		if err = o.begin(tapes.Begin{Command: "search", FinalOnly: true}, replay.Recorded{Settings: job.Settings}); err != nil {
			return result, err
		}
		result, err = dataset.Backfill(ctx, world, job)
		return result, finish(o.Recorder, tapes.End{}, err)
	}

	covered, err := o.beginBackfill(&job, dataset.Sealed.SealedThrough, world.Log)
	if err != nil {
		return result, err
	}
	job.Planned = func(to uint64) {
		// A run that ends below what the tape already covers takes nothing away from it.
		if covered.To = max(covered.To, to); covered.To >= covered.From {
			o.Recorder.SetRange(covered.From, covered.To)
		}
	}
	result, err = dataset.Backfill(ctx, world, job)
	var end tapes.End
	if err == nil && covered.To < covered.From {
		err = nothingToRecord(o.Data, result.SealedThrough)
	} else if err == nil {
		end.Rows, end.Digest, err = dataset.Summarize(covered.From, covered.To)
	}
	return result, finish(o.Recorder, end, err)
}

func nothingToRecord(data string, through uint64) error {
	return fmt.Errorf("%w: %s already holds the blocks up to %d, so there is nothing to record; use a new --data folder", segment.ErrMismatch, data, through)
}

// beginBackfill starts the session, and returns what the tape is known to cover so far.
// A tape must be enough by itself, so the run relies only on work that is on it.
func (o Options) beginBackfill(job *ingest.Job, sealedThrough uint64, log *slog.Logger) (covered tapes.Range, err error) {
	if err := job.Check(); err != nil {
		return covered, err
	}
	runs, err := replay.Runs(o.Recorder.Tape())
	if err != nil {
		return covered, err
	}
	resume, recorded := &job.Resume, replay.Recorded{Borrows: o.Part != nil && len(o.Nest.Factories) > 0}
	covered.From = resume.Next
	discovered := uint64(0)
	for _, run := range runs {
		if run.Command != replay.BackfillCommand || run.Recorded.Prove != job.Prove || run.Nest != o.Nest.Identity() || run.Recorded.Resume.First != resume.First || run.Range == nil || run.Checkpoint == nil {
			continue
		}
		discovered = max(discovered, run.Range.To+1)
		if begun := resume.Next > run.Range.From || resume.Discovered > 0; begun && run.Range.From <= resume.Next && resume.Next <= *run.Checkpoint {
			recorded.Continues, covered.From = true, run.Range.From
		}
	}
	switch {
	case recorded.Continues:
		resume.Discovered, covered.To = min(resume.Discovered, discovered), sealedThrough
	case job.To != nil && *job.To < resume.Next:
		return covered, nothingToRecord(o.Data, resume.Next-1)
	default:
		if resume.Discovered = 0; resume.Next > resume.First {
			log.Warn("the tape will start where the dataset left off; use a new --data folder to record it all", "first_block", resume.Next)
		}
	}
	recorded.Settings = job.Settings
	return covered, o.begin(tapes.Begin{Command: replay.BackfillCommand, FinalOnly: true}, recorded)
}

func (o Options) begin(begin tapes.Begin, recorded replay.Recorded) error {
	for _, url := range slices.Concat(recorded.Endpoints, recorded.StateEndpoints, recorded.Gateways) {
		o.Recorder.Secrets.LearnURL(url)
	}
	files, err := o.Nest.Bundle()
	if err != nil {
		return err
	}
	if recorded.Settings, err = recorded.WithoutKeys(); err != nil {
		return err
	}
	if begin.Settings, err = json.Marshal(recorded); err != nil {
		return err
	}
	begin.Build, begin.ChainID, begin.Nest, begin.Decoding = build.Version(), o.Nest.ChainID, o.Nest.Identity(), o.Nest.Decoding()
	return o.Recorder.Begin(begin, files)
}

// finish closes the session with the run's outcome, and returns the first error.
func finish(recorder *tapes.Recorder, end tapes.End, err error) error {
	if err != nil {
		end = tapes.End{Error: err.Error()}
	}
	return cmp.Or(err, recorder.End(end))
}
