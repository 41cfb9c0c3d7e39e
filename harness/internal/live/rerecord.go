package live

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// Rerecord writes a new tape of a replay of another, which holds only what that range needs.
// It builds the rows in the empty folder o.Data, and holds them against the digests of claims.
func Rerecord(ctx context.Context, o Options, source *tapes.Tape, claims []*tapes.Session, path string) (result ingest.Result, err error) {
	if _, err := os.Stat(path); err == nil {
		return result, fmt.Errorf("%w: %s already exists; name a new tape", ingest.ErrSettings, path)
	}
	if *o.From > o.Nest.FirstBlock() {
		o.Nest = o.Nest.WithoutEntities()
	}
	o.Transport, o.Clock, o.Settings.Endpoints, o.Settings.Gateways = source.Replayer(), &replay.SkippingClock{}, replay.Endpoints, replay.Endpoints
	if o.Recorder, err = tapes.Append(path); err != nil {
		return result, err
	}
	result, err = Backfill(ctx, o)
	if err = errors.Join(err, o.Recorder.Close()); err == nil {
		err = checkClaims(ctx, o, claims)
	}
	if err != nil && !errors.Is(err, ingest.ErrUnresolved) {
		err = errors.Join(err, os.Remove(path))
	}
	return result, err
}

func checkClaims(ctx context.Context, o Options, claims []*tapes.Session) error {
	dataset, err := o.open(ctx)
	if err != nil {
		return err
	}
	defer dataset.Close()
	return replay.CheckClaims(claims, dataset)
}
