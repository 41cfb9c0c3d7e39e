// Package fetch turns ranges of blocks into batches of rows. It decides what to ask for and
// whether the answers fit together. It stores nothing.
//
// A range is cut into windows (scan.go). For each window (window.go) it fetches the logs, then
// the blocks and receipts that the nest's sources need, and has the sources make their rows.
// Windows are fetched side by side, and delivered in order.
//
// All answers in a window must be of one fork, and each window must continue the one before it.
// A window that fails this is fetched again. With proofs (evidence.go), its logs are also held
// against receipts that are proven from the headers.
//
// Factories' children are found first, for the whole range (discover.go), so that every window
// sees a fixed set of them.
//
// An endpoint may be caught lying after its rows were delivered. A method then fails with an
// *rpc.Retraction, and the caller must take those rows back before it goes on.
package fetch

import (
	"log/slog"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/loop"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/source"
	"github.com/mynah-indexer/mynah/tapes/spare"
)

// spareBytes is about how much memory is kept in batches for reuse.
const spareBytes = 8 << 20

// Clients are what a run asks.
type Clients struct {
	Chain *rpc.Client
	// State answers contract calls, and Tracer serves traces. Each is Chain unless the settings name endpoints for it.
	State    *rpc.Client
	Tracer   *rpc.Client
	Gateways *ipfs.Client
}

// NewClients returns the clients that the settings describe, for the tasks of l.
func NewClients(l *loop.Loop, world env.World, n *nest.Nest, s Settings) (Clients, error) {
	public, err := s.WithoutKeys()
	if err != nil {
		return Clients{}, err
	}
	if n.HasDocuments() && len(s.Gateways) == 0 {
		return Clients{}, ErrNoGateway
	}

	options := rpc.Options{
		Endpoints:    s.Endpoints,
		ChainID:      n.ChainID,
		Concurrency:  s.Concurrency,
		Timeout:      s.Timeout,
		Checks:       s.Checks,
		LogsProven:   s.Prove && !proof.HasStateSync(n.ChainID),
		Seed:         s.Resume.Next,
		LargeAnswers: s.SaveCalls,
	}
	var clients Clients
	clients.Chain, err = rpc.New(l, world, options)
	if err != nil {
		return Clients{}, err
	}

	specialist := func(endpoints []string, firstID uint64) (*rpc.Client, error) {
		if len(endpoints) == 0 {
			return clients.Chain, nil
		}
		options.Endpoints = endpoints
		options.FirstID = firstID
		return rpc.New(l, world, options)
	}
	clients.State, err = specialist(s.StateEndpoints, 1<<30)
	if err != nil {
		return Clients{}, err
	}
	clients.Tracer, err = specialist(s.TraceEndpoints, 3<<29)

	clients.Gateways = ipfs.New(l, world, ipfs.Options{
		Gateways:    s.Gateways,
		Names:       public.Gateways,
		Concurrency: s.Concurrency,
		Timeout:     2 * s.Timeout, // A gateway may have to find a document first.
		Deadline:    s.IPFSDeadline,
	})
	return clients, err
}

// Pools lists the distinct clients of JSON-RPC endpoints.
func (c Clients) Pools() []*rpc.Client {
	pools := []*rpc.Client{c.Chain}
	for _, client := range []*rpc.Client{c.State, c.Tracer} {
		if client != c.Chain {
			pools = append(pools, client)
		}
	}
	return pools
}

// For returns the client that is asked for a method.
func (c Clients) For(method string) *rpc.Client {
	switch {
	case method == "eth_call":
		return c.State
	case slices.Contains(rpc.TraceMethods, method):
		return c.Tracer
	default:
		return c.Chain
	}
}

// Stats returns the traffic of all the clients.
func (c Clients) Stats() rpc.Stats {
	var stats rpc.Stats
	for _, client := range c.Pools() {
		stats.Add(client.Stats)
	}
	if tries := c.Gateways.Tries; tries > 0 {
		stats.Count("ipfs", rpc.Traffic{Requests: tries, Calls: tries, Bytes: c.Gateways.Bytes})
	}
	return stats
}

// Progress says that the blocks below Next, of those From to To, are done.
type Progress struct {
	// Discovering names the contract whose logs are being searched for children, if any.
	Discovering    string
	From, To, Next uint64
	Rows           uint64
}

// Options describes a Fetcher.
type Options struct {
	Nest     *nest.Nest
	Settings Settings
	// Family is the children that are known. Discover adds to it.
	Family decode.Family

	// Kept, if set, has the rows of some tables.
	Kept Kept

	// Strict, with proofs, fails on an answer that the evidence contradicts instead of overruling it.
	Strict bool
	// SearchOnly says that only children will be fetched, so that the proofs are about them.
	SearchOnly bool
	// OutlivesFailures says that the loop goes on after a method has failed, so no task may be left behind.
	OutlivesFailures bool
	// Discovering, if set, is told how a search for children is going. It must not block.
	Discovering func(Progress)
}

// Fetcher fetches for one run. Its methods may be called only from the tasks of its loop.
type Fetcher struct {
	Clients Clients
	// Findings is what has been proven. It is nil if the run does not prove.
	Findings *Findings

	options Options
	nest    *nest.Nest
	loop    *loop.Loop
	log     *slog.Logger

	sources source.Set
	// rowLogs is the logs that give rows.
	rowLogs  *source.Selection
	finality finality
	// executor runs contract calls, once a window has some to prove.
	executor *executor
	// atHead says that the blocks being fetched can still change, and pinned that they are asked for by hash.
	atHead, pinned bool
	// brokenLinks counts the windows that did not continue the one before.
	brokenLinks int
	batches     spare.List[*rows.Batch]
}

// New returns a fetcher for the tasks of l.
func New(l *loop.Loop, world env.World, o Options) (*Fetcher, error) {
	clients, err := NewClients(l, world, o.Nest, o.Settings)
	if err != nil {
		return nil, err
	}

	sources := source.Of(o.Nest, o.Family)
	if o.Kept != nil {
		sources = sources.Without(o.Kept.Has)
	}
	f := &Fetcher{
		Clients:  clients,
		options:  o,
		nest:     o.Nest,
		loop:     l,
		log:      world.Log,
		sources:  sources,
		rowLogs:  &source.Selection{Interests: sources.Logs(), Family: o.Family},
		finality: finality{depth: o.Nest.Finality},
		batches:  make(spare.List[*rows.Batch], max(fullWindows, spareBytes/clients.Chain.TargetSize())),
	}
	if o.Settings.Prove {
		f.Findings = &Findings{Recorded: map[string]uint64{}}
	}
	return f, nil
}

// ReadsEveryBlock reports whether each block's header is fetched, for rows or as evidence.
func (f *Fetcher) ReadsEveryBlock() bool {
	return f.Findings != nil || f.sources.EveryBlock() != source.Nothing
}

// OffLoop does slow work, such as reading a disk, while the requests go on.
func (f *Fetcher) OffLoop(work func() error) error { return f.loop.Do(work) }

func (f *Fetcher) newBatch(from, to uint64) *rows.Batch {
	batch := f.batches.Get()
	if batch == nil {
		batch = rows.NewBatch(f.nest.Tables)
	} else {
		batch.Reset()
	}

	batch.From = from
	batch.To = to
	return batch
}

// recycle takes back a batch that has been stored.
func (f *Fetcher) recycle(batch *rows.Batch) {
	for _, s := range f.sources {
		if s.Recycle != nil {
			s.Recycle(batch)
		}
	}
	f.batches.Put(batch)
}
