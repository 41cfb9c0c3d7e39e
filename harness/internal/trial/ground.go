package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
	"github.com/mynah-indexer/mynah/verify/replay"
)

var (
	// ErrNoNest means that nothing says which rows to expect of a tape.
	ErrNoNest = errors.New("the expected rows come from a nest, and neither the tape nor the trial's folder has one")
	// ErrSetup means that the trial, as it is described, cannot judge a program.
	ErrSetup = errors.New("cannot hold the trial")
)

// Ground is what all scenarios share: the staged chain, and the rows that it should give.
type Ground struct {
	chain      *stage.Chain
	reorgDepth uint64
	// expected is mynah's own backfill of the canonical chain.
	expected verify.Subject
	// tape is nil if the chain is the synthetic one.
	tape *tapes.Tape
}

// Stage builds the ground that a config describes. The caller closes it.
func Stage(ctx context.Context, config *Config) (*Ground, error) {
	g := &Ground{expected: verify.Subject{Limits: query.DefaultLimits()}}
	if err := g.build(ctx, config); err != nil {
		return nil, errors.Join(err, g.Close())
	}
	return g, nil
}

func (g *Ground) build(ctx context.Context, config *Config) error {
	history, err := g.readSource(ctx, config)
	if err != nil {
		return err
	}

	// A nest that waits for many confirmations must see the range become final too.
	nestFinality := *cmp.Or(g.expected.Nest.Finality, new(uint64))
	finality := max(cmp.Or(config.Chain.Finality, defaultFinality), nestFinality)
	g.reorgDepth = cmp.Or(config.Chain.ReorgDepth, min(defaultReorgDepth, finality))

	g.chain, err = stage.New(history, finality)
	if err != nil {
		return err
	}
	return g.backfill(ctx)
}

// readSource opens the tape or the synthetic chain, and settles on a nest: the folder's if it has
// one, and otherwise the source's own.
func (g *Ground) readSource(ctx context.Context, config *Config) (*stage.History, error) {
	own, err := nest.Load(nest.Dir(cmp.Or(config.Chain.Nest, config.Dir)))
	if err != nil && (config.Chain.Nest != "" || !errors.Is(err, nest.ErrNotFound)) {
		return nil, err
	}
	g.expected.Nest = own

	span := stage.Span{From: config.Chain.From, To: config.Chain.To}
	if config.Chain.Tape == "" {
		return g.readSynthetic(ctx, config.Chain, span)
	}

	g.tape, err = tapes.Open(config.Chain.Tape)
	if err != nil {
		return nil, err
	}
	if own == nil {
		g.expected.Nest, err = replay.Nest(g.tape)
		if errors.Is(err, nest.ErrNotFound) {
			return nil, ErrNoNest
		}
		if err != nil {
			return nil, err
		}
	}
	return stage.FromTape(ctx, g.tape, g.expected.Nest.ChainID, span)
}

func (g *Ground) readSynthetic(ctx context.Context, config ChainConfig, span stage.Span) (*stage.History, error) {
	chain, err := config.synthetic()
	if err != nil {
		return nil, err
	}
	if g.expected.Nest == nil {
		g.expected.Nest, err = nest.Load(chain.Nest(""))
		if err != nil {
			return nil, err
		}
	}
	return stage.FromSynthetic(ctx, chain, span)
}

func (g *Ground) backfill(ctx context.Context) error {
	n := g.expected.Nest
	if n.ChainID != g.chain.ID {
		return fmt.Errorf("%w: the nest is for chain %d, and %s has the id %d", ErrSetup, n.ChainID, g.source(), g.chain.ID)
	}
	if g.chain.From > n.FirstBlock() {
		// Entities need every block from the nest's first.
		g.expected.Nest = n.WithoutEntities()
	}

	var err error
	g.expected.Data, err = os.MkdirTemp("", "mynah-expected-")
	if err != nil {
		return err
	}

	settings := indexer.DefaultSettings()
	settings.Endpoints = []string{"http://staged"}
	settings.Gateways = settings.Endpoints
	settings.To = &g.chain.To
	_, err = live.Backfill(ctx, live.Options{
		Nest:      g.expected.Nest,
		Data:      g.expected.Data,
		From:      &g.chain.From,
		Settings:  settings,
		Transport: g.chain.At(g.chain.End()),
		Clock:     &env.SkippingClock{},
	})
	if err != nil {
		return fmt.Errorf("working out the expected rows: %w", err)
	}
	return nil
}

func (g *Ground) source() string {
	if g.tape == nil {
		return "the synthetic chain"
	}
	return g.tape.Name()
}

// describe says in a report what is real in the chain and what is made up.
func (g *Ground) describe(r *reports.Report) {
	c := g.chain
	r.Synthetic = c.ID == nest.SyntheticChainID
	if g.tape != nil {
		r.Note("tape", "%s (%s)", g.tape.Name(), g.tape.Hash())
	}
	r.Note("chain", "%d logs in the blocks %d to %d, staged from %s; final %d blocks behind the head", c.Logs, c.From, c.To, g.source(), c.Finality)
	r.Note("made up", "the forks, all block hashes, blooms and roots, the empty blocks around the range, and within it %d headers, %d transactions and %d filler logs",
		c.MadeUp.Headers, c.MadeUp.Transactions, c.MadeUp.Logs)
}

// Close removes the expected rows and closes the tape.
func (g *Ground) Close() error {
	err := os.RemoveAll(g.expected.Data)
	if g.tape != nil {
		err = errors.Join(err, g.tape.Close())
	}
	return err
}
