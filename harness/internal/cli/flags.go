package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/mynah-indexer/mynah/harness/internal/bench"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// This file holds the groups of flags that several commands share. A command
// has a group as a field, and calls its add methods to declare the flags.

// nestFlags name the folders of the nest and of its dataset.
type nestFlags struct {
	dir string
	// data is empty unless --data is given.
	data string
}

// add declares --dir.
func (f *nestFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dir, "dir", ".", "the `folder` of the nest, which says what to index")
}

func (f *nestFlags) addData(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.data, "data", "", "the `folder` of the dataset, which holds the rows (default <dir>/data)")
}

// dataDir returns the dataset's folder, which by default is inside the nest's.
func (f nestFlags) dataDir() string {
	return cmp.Or(f.data, filepath.Join(f.dir, "data"))
}

// load reads the nest, by the decoding rules of its dataset or else of the other stamps.
func (f nestFlags) load(a *app, others ...nest.Stamp) (*nest.Nest, error) {
	stamps := append([]nest.Stamp{segment.ReadStamp(vfs.Default, f.dataDir())}, others...)
	n, err := nest.LoadFor(nest.Dir(f.dir), stamps...)
	if err != nil {
		// Some commands go on without a nest. A mistyped folder must not pass for one that has none.
		if _, statErr := os.Stat(f.dir); errors.Is(statErr, fs.ErrNotExist) {
			return nil, usagef("%s: not found, because there is no such folder; check --dir, or create a nest with `mynah init`", filepath.Join(f.dir, "nest.toml"))
		}
		return nil, err
	}

	a.printNotes(n)
	return n, nil
}

// loadOrTapes reads the nest, or takes the tape's own if the folder has none.
func (f nestFlags) loadOrTapes(a *app, tape *tapes.Tape) (*nest.Nest, error) {
	n, err := f.load(a, replay.Stamp(tape))
	if !errors.Is(err, nest.ErrNotFound) {
		return n, err
	}

	n, err = replay.Nest(tape)
	if err != nil {
		return nil, err
	}

	if f.dir != "." {
		a.note("%s has no nest, so the tape's own is used", f.dir)
	}
	a.printNotes(n)
	return n, nil
}

func (a *app) printNotes(n *nest.Nest) {
	for _, note := range n.Notes {
		a.note("%s", note)
	}
}

// reportFlag is --out, a folder in which to save the command's report.
type reportFlag struct {
	dir string
}

func (f *reportFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.dir, "out", "", "also write the report into this `folder`, as HTML, JSON, Markdown, JUnit and for benchstat")
}

// indexFlags say which blocks to index, and how. Make them with defaultIndexFlags.
type indexFlags struct {
	from     *uint64
	settings indexer.Settings
}

func defaultIndexFlags() indexFlags {
	return indexFlags{settings: indexer.DefaultSettings()}
}

func (f *indexFlags) addFrom(cmd *cobra.Command) {
	blockFlag(cmd, &f.from, "from", "the first block (default: the nest's first, or the tape's)")
}

func (f *indexFlags) addRange(cmd *cobra.Command) {
	f.addFrom(cmd)
	blockFlag(cmd, &f.settings.To, "to", "the last block (default: the finalized one, or the tape's last)")
}

func (f *indexFlags) addPath(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(&f.settings.Path), "path", string(f.settings.Path), "how to schedule the work: hot, direct or pipelined; all give the same rows")
}

func (f *indexFlags) addFetch(cmd *cobra.Command) {
	numberFlag(cmd, &f.settings.Window, "window", "the most blocks to ask for in one request")
	cmd.Flags().IntVar(&f.settings.Concurrency, "concurrency", f.settings.Concurrency, "the most requests to have under way at once")
}

func (f *indexFlags) addProve(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.settings.Prove, "prove", false, "also fetch headers and receipts, and check every row against them")
}

// endpointFlags name the RPC endpoints and IPFS gateways, and how long to wait
// for them. Make them with defaultEndpointFlags.
type endpointFlags struct {
	rpc      []string
	headers  []string
	stateRPC []string
	traceRPC []string
	ipfs     []string

	ipfsDeadline time.Duration
	timeout      time.Duration
}

func defaultEndpointFlags() endpointFlags {
	defaults := indexer.DefaultSettings()
	return endpointFlags{ipfsDeadline: defaults.IPFSDeadline, timeout: defaults.Timeout}
}

// add declares all of the group's flags.
func (f *endpointFlags) add(cmd *cobra.Command) {
	f.addRPC(cmd)
	f.addIPFS(cmd)

	flags := cmd.Flags()
	flags.StringArrayVar(&f.stateRPC, "state-rpc", nil, "an archive endpoint's `URL`, for contract calls; repeatable (default: $MYNAH_STATE_RPC, else as --rpc)")
	flags.StringArrayVar(&f.traceRPC, "trace-rpc", nil, "the `URL` of an endpoint that serves traces; repeatable (default: $MYNAH_TRACE_RPC, else as --rpc)")
	flags.DurationVar(&f.ipfsDeadline, "ipfs-deadline", f.ipfsDeadline, "how long to try for one document before going on without it")
	flags.DurationVar(&f.timeout, "timeout", f.timeout, "how long one request may take")
}

func (f *endpointFlags) addRPC(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.rpc, "rpc", nil, "an endpoint's `URL`; repeatable (default: $MYNAH_RPC, else the nest's rpc_urls)")
	cmd.Flags().StringArrayVar(&f.headers, "rpc-header", nil, "a `header` for the endpoint, as 'Name: value'; repeatable (for several hosts, set $MYNAH_HEADER_1='URL Name: value' and so on)")
}

func (f *endpointFlags) addIPFS(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.ipfs, "ipfs", nil, "an IPFS gateway's `URL`; repeatable (default: $MYNAH_IPFS)")
}

// rpcURLs returns the endpoints from the flag, or else the environment, or else the nest.
// The app's network sends them their headers from now on.
func (f endpointFlags) rpcURLs(a *app, fromNest []string) ([]string, error) {
	urls := a.chooseURLs(f.rpc, "MYNAH_RPC", fromNest)
	if len(f.headers) == 0 {
		return urls, nil
	}
	return urls, a.network.AddHeaders(urls, f.headers)
}

// gatewayURLs returns the gateways from the flag, or else the environment.
func (f endpointFlags) gatewayURLs(a *app) []string {
	return a.chooseURLs(f.ipfs, "MYNAH_IPFS", nil)
}

// apply returns the settings with the endpoints and their time limits filled in.
func (f endpointFlags) apply(a *app, settings indexer.Settings, n *nest.Nest) (indexer.Settings, error) {
	endpoints, err := f.rpcURLs(a, n.RPCURLs)
	if err != nil {
		return settings, err
	}

	settings.Endpoints = endpoints
	settings.StateEndpoints = a.chooseURLs(f.stateRPC, "MYNAH_STATE_RPC", nil)
	settings.TraceEndpoints = a.chooseURLs(f.traceRPC, "MYNAH_TRACE_RPC", nil)
	settings.Gateways = f.gatewayURLs(a)
	settings.IPFSDeadline = f.ipfsDeadline
	settings.Timeout = f.timeout
	return settings, nil
}

// chooseURLs returns the first of three lists that is not empty: a flag's, an
// environment variable's, or the fallback. The keys in it are masked from now on.
func (a *app) chooseURLs(fromFlag []string, variable string, fallback []string) []string {
	urls := fromFlag
	if len(urls) == 0 {
		urls = strings.Fields(strings.ReplaceAll(os.Getenv(variable), ",", " "))
	}
	if len(urls) == 0 {
		urls = fallback
	}

	for _, url := range urls {
		a.secrets.LearnURL(url)
	}
	return urls
}

// tapeFlags are --replay, the tape to answer from, and --latency.
type tapeFlags struct {
	path    string
	latency latency
}

// add declares --replay. Commands that can delay the answers also add the latency.
func (f *tapeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.path, "replay", "", "take all answers from this `tape`, or folder of tapes, and use no network")
}

// takeArgument lets a command's only argument stand for --replay.
func (f *tapeFlags) takeArgument(args []string) error {
	if len(args) == 0 {
		return nil
	}
	if f.path != "" {
		return usagef("name one tape, with --replay")
	}
	f.path = args[0]
	return nil
}

// open prepares a replay of the tape. It uses the nest in the given folder, or
// the tape's own if there is none there. The caller closes the tape.
func (f tapeFlags) open(a *app, folder nestFlags, index indexFlags) (replay.Options, error) {
	if f.path == "" {
		return replay.Options{}, usagef("name one tape, with --replay")
	}
	if store.IsURL(f.path) {
		return replay.Options{}, usagef("a store is replayed with --temporal; on one machine, join its tapes first with `mynah tape fetch`")
	}

	tape, err := openTape(f.path)
	if err != nil {
		return replay.Options{}, err
	}

	n, err := folder.loadOrTapes(a, tape)
	if err != nil {
		return replay.Options{}, errors.Join(err, tape.Close())
	}

	return replay.Options{
		Tape:            tape,
		Nest:            n,
		Data:            folder.dataDir(),
		From:            index.from,
		Settings:        index.settings,
		Log:             a.log,
		Latency:         f.latency.fixed,
		RecordedLatency: f.latency.recorded,
	}, nil
}

// limitFlags bound what SQL may use. Make them with defaultLimitFlags.
type limitFlags struct {
	limits query.Limits
}

func defaultLimitFlags() limitFlags {
	return limitFlags{limits: query.DefaultLimits()}
}

// add declares all of the group's flags.
func (f *limitFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var((*size)(&f.limits.Memory), "max-memory", "how much memory the command's SQL may use")
	f.addPerStatement(cmd)
}

// addPerStatement leaves out --max-memory, for a command that divides its memory itself.
func (f *limitFlags) addPerStatement(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.limits.Time, "max-time", f.limits.Time, "how long one statement may run")
	numberFlag(cmd, &f.limits.Rows, "max-rows", "the most rows in a result; a longer result is an error, and is never cut short")
}

// statsFlag is the hidden --stats, the file in which a benchmark hears from a run that it started.
type statsFlag struct {
	file string
}

func (f *statsFlag) add(cmd *cobra.Command) {
	hiddenFlag(cmd, &f.file, "stats")
}

// save writes the figures, if a benchmark asked for them.
func (f statsFlag) save(stats bench.Stats) error {
	if f.file == "" {
		return nil
	}
	return stats.Save(f.file)
}

func hiddenFlag(cmd *cobra.Command, into *string, name string) {
	cmd.Flags().StringVar(into, name, "", "")
	cmd.Flags().Lookup(name).Hidden = true
}

// mayBeEmpty lists the flags whose empty value is a choice: no base, or no further flags.
var mayBeEmpty = []string{"base", "base-flags", "candidate", "candidate-flags"}

// refuseEmptyValues catches a shell variable that was never set. Otherwise
// --record "$TAPE" would record nothing, and --digest "$DIGEST" would check nothing.
func refuseEmptyValues(cmd *cobra.Command) error {
	var errs []error
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Value.Type() == "string" && f.Value.String() == "" && !slices.Contains(mayBeEmpty, f.Name) {
			errs = append(errs, usagef("--%s is empty; give it a value, or leave it out", f.Name))
		}
	})
	return errors.Join(errs...)
}

// firstGiven returns the first of the named flags that is on the command line, or "".
func firstGiven(cmd *cobra.Command, names ...string) string {
	if i := slices.IndexFunc(names, cmd.Flags().Changed); i >= 0 {
		return names[i]
	}
	return ""
}

// passOn spells out those of the named flags that were given, for another process.
func passOn(cmd *cobra.Command, names ...string) []string {
	var args []string
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if slices.Contains(names, f.Name) {
			args = append(args, "--"+f.Name+"="+f.Value.String())
		}
	})
	return args
}

// openTape opens a tape that the user has named.
func openTape(path string) (*tapes.Tape, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return tapes.Open(path)
	}
	return tapes.OpenIndexed(path, filepath.Join(cache, "mynah", "tapes"))
}
