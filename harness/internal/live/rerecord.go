package live

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/tapes"
)

// Rerecord writes a new tape of a replay of another, so that it holds only what that range needs.
// It builds the rows in the empty folder o.Data. The new tape is kept only if check accepts them.
func Rerecord(ctx context.Context, o Options, source *tapes.Tape, path string, check func(*indexer.Dataset) error) (result indexer.Result, err error) {
	if _, err := os.Stat(path); err == nil {
		return result, fmt.Errorf("%w: %s already exists; name a new tape", indexer.ErrSettings, path)
	}

	if *o.From > o.Nest.FirstBlock() {
		o.Nest = o.Nest.WithoutEntities()
	}
	o.Settings = o.Settings.ForTape()
	o.Transport = source.Replayer()
	o.Clock = &env.SkippingClock{}
	o.Recorder, err = tapes.Append(path)
	if err != nil {
		return result, err
	}

	result, err = Backfill(ctx, o)
	err = errors.Join(err, o.Recorder.Close())
	if err == nil {
		err = o.checkDataset(ctx, check)
	}
	if err != nil && !errors.Is(err, indexer.ErrUnresolved) {
		err = errors.Join(err, os.Remove(path))
	}
	return result, err
}

func (o Options) checkDataset(ctx context.Context, check func(*indexer.Dataset) error) error {
	dataset, err := o.open(ctx, o.World())
	if err != nil {
		return err
	}
	return errors.Join(check(dataset), dataset.Close())
}
