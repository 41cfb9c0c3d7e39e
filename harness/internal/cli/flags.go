package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// options holds the flags that mean the same in every command that has them.
type options struct {
	*app
	dir, data      string
	record, replay string
	latency        latency
	// stores are copies of one dataset. Commands that write take one.
	stores []string
	pool   fleet.Pool
	// nestFrom and stats are how a benchmark gives its runs a nest, and hears from them.
	nestFrom, stats string
	from            *uint64
	settings        ingest.Settings
	limits          query.Limits
}

func (a *app) options() *options {
	return &options{app: a, settings: ingest.DefaultSettings(), limits: query.DefaultLimits()}
}

func (o *options) dirFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.dir, "dir", ".", "the nest's `folder`")
}

func (o *options) dataFlags(cmd *cobra.Command) {
	o.dirFlag(cmd)
	cmd.Flags().StringVar(&o.data, "data", "", "the dataset's `folder` (default <dir>/data)")
}

func (o *options) dataDir() string { return cmp.Or(o.data, filepath.Join(o.dir, "data")) }

func (o *options) fromFlag(cmd *cobra.Command) {
	blockFlag(cmd, &o.from, "from", "the first block (default: the nest's first, or the tape's)")
}

func (o *options) proveFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.settings.Prove, "prove", false, "also fetch headers and receipts, and check every row against them")
}

func (o *options) rangeFlags(cmd *cobra.Command) {
	o.fromFlag(cmd)
	blockFlag(cmd, &o.settings.To, "to", "the last block (default: the finalized one, or the tape's last)")
}

func (o *options) pathFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(&o.settings.Path), "path", string(o.settings.Path), "the schedule: hot, direct or pipelined")
}

func (o *options) fetchFlags(cmd *cobra.Command) {
	numberFlag(cmd, &o.settings.Window, "window", "the most blocks in one request")
	cmd.Flags().IntVar(&o.settings.Concurrency, "concurrency", o.settings.Concurrency, "the most requests at once")
}

func (o *options) rpcFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&o.settings.Endpoints, "rpc", nil, "an endpoint's `URL`; repeatable (default: $MYNAH_RPC, else the nest's rpc_urls)")
}

func (o *options) ipfsFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&o.settings.Gateways, "ipfs", nil, "an IPFS gateway's `URL`; repeatable (default: $MYNAH_IPFS)")
}

func (o *options) rpcFlags(cmd *cobra.Command) {
	o.rpcFlag(cmd)
	o.ipfsFlag(cmd)
	cmd.Flags().StringArrayVar(&o.settings.StateEndpoints, "state-rpc", nil, "an archive endpoint's `URL`, for contract calls; repeatable (default: $MYNAH_STATE_RPC, else as --rpc)")
	cmd.Flags().DurationVar(&o.settings.IPFSDeadline, "ipfs-deadline", o.settings.IPFSDeadline, "how long to try for one document before going on without it")
	cmd.Flags().DurationVar(&o.settings.Timeout, "timeout", o.settings.Timeout, "how long one request may take")
}

func (o *options) replayFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.replay, "replay", "", "answer from this `tape`, or folder of them, with no network")
}

func latencyFlag(cmd *cobra.Command, into *latency) {
	cmd.Flags().Var(into, "latency", "delay each answer by a time such as 50ms or, from a tape, as \"recorded\"")
}

func (o *options) outFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.out, "out", "", "also write the report into this `folder`, as HTML, JSON, Markdown, JUnit and for benchstat")
}

func hiddenFlag(cmd *cobra.Command, into *string, name string) {
	cmd.Flags().StringVar(into, name, "", "")
	cmd.Flags().Lookup(name).Hidden = true
}

var urlPattern = regexp.MustCompile(`\w+://\S+`)

func (a *app) learnURLs(text string) {
	for _, url := range urlPattern.FindAllString(text, -1) {
		a.secrets.LearnURL(url)
	}
}

// liveSettings returns the settings with every list of URLs settled.
func (o *options) liveSettings(n *nest.Nest) ingest.Settings {
	s := o.settings
	s.Endpoints = o.endpoints(s.Endpoints, "MYNAH_RPC", n.RPCURLs)
	s.StateEndpoints, s.Gateways = o.endpoints(s.StateEndpoints, "MYNAH_STATE_RPC", nil), o.endpoints(s.Gateways, "MYNAH_IPFS", nil)
	return s
}

// endpoints settles a list of URLs: the flags, else the environment, else the nest.
func (a *app) endpoints(flags []string, variable string, fromNest []string) []string {
	urls := flags
	if len(urls) == 0 {
		urls = strings.Fields(strings.ReplaceAll(os.Getenv(variable), ",", " "))
	}
	if len(urls) == 0 {
		urls = fromNest
	}
	for _, url := range urls {
		a.secrets.LearnURL(url)
	}
	return urls
}

// loadNest loads the nest in --dir, by the decoding rules of its dataset or else of the other stamps.
func (o *options) loadNest(others ...nest.Stamp) (*nest.Nest, error) {
	stamps := append([]nest.Stamp{segment.ReadStamp(vfs.Default, o.dataDir())}, others...)
	n, err := nest.LoadFor(nest.Dir(o.dir), stamps...)
	if err == nil {
		o.printNotes(n)
	}
	return n, err
}

func (a *app) printNotes(n *nest.Nest) {
	for _, note := range n.Notes {
		fmt.Fprintf(a.console, "note: %s\n", note)
	}
}

// openReplay opens the tape that --replay or the one argument names, with the
// nest in --dir if there is one and else the tape's. The caller closes the tape.
func (o *options) openReplay(args []string) (r replay.Options, err error) {
	if len(args) > 0 && o.replay == "" {
		o.replay = args[0]
	} else if len(args) > 0 || o.replay == "" {
		return r, usagef("name one tape, with --replay")
	}
	if store.IsURL(o.replay) {
		return r, usagef("a store is replayed with --temporal; on one machine, join its tapes first with `mynah tape fetch`")
	}
	r = replay.Options{Data: o.dataDir(), From: o.from, Settings: o.settings, Log: o.log}
	r.Latency, r.RecordedLatency = o.latency.fixed, o.latency.recorded
	if r.Tape, err = tapes.Open(o.replay); err != nil {
		return r, err
	}
	if r.Nest, err = o.nestOrTapes(r.Tape); err != nil {
		return r, errors.Join(err, r.Tape.Close())
	}
	return r, nil
}

func (o *options) nestOrTapes(tape *tapes.Tape) (*nest.Nest, error) {
	n, err := o.loadNest(replay.Stamp(tape))
	if !errors.Is(err, nest.ErrNotFound) {
		return n, err
	}

	n, err = replay.Nest(tape)
	if err == nil {
		o.printNotes(n)
	}
	return n, err
}

// withScratch gives work an empty folder and removes it afterwards.
func withScratch(work func(dir string) error) error {
	dir, err := os.MkdirTemp("", "mynah-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return work(dir)
}
