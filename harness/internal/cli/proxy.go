package cli

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/build"
	"github.com/mynah-indexer/mynah/harness/internal/node"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes"
)

// serveNode serves a node and a gateway until ctx ends. It first prints what it does, and where.
func (a *app) serveNode(ctx context.Context, address, what string, handler http.Handler) error {
	listener, at, err := listen(ctx, address)
	if err != nil {
		return err
	}
	defer listener.Close()

	if err := a.print(map[string]string{"url": at}, "%s at %s\n", what, at); err != nil {
		return err
	}
	return serveUntilDone(ctx, listener, handler)
}

// proxyTimeout bounds one exchange, for a client that would wait for ever.
const proxyTimeout = 5 * time.Minute

type tapeProxyCommand struct {
	app       *app
	endpoints endpointFlags
	address   string
}

func newTapeProxyCommand(a *app) *cobra.Command {
	c := &tapeProxyCommand{app: a}
	cmd := &cobra.Command{
		Use:   "proxy TAPE",
		Short: "Record any program's RPC and IPFS traffic",
		Long: `Point the program at this proxy. It passes requests for /ipfs/ on to the gateway and all others to the endpoint,
and appends each request and its answer to the tape. It listens only on loopback, because whoever reaches it uses the endpoint's key.`,
		Example: `  mynah tape proxy other.tape --rpc "$RPC_URL" --listen 127.0.0.1:8545`,
		Args:    cobra.ExactArgs(1),
		RunE:    c.run,
	}

	c.endpoints.addRPC(cmd)
	c.endpoints.addIPFS(cmd)
	listenFlag(cmd, &c.address, "127.0.0.1:8545")
	return cmd
}

func (c *tapeProxyCommand) run(cmd *cobra.Command, args []string) error {
	nodes, err := c.endpoints.rpcURLs(c.app, nil)
	if err != nil {
		return err
	}
	endpoint, endpointErr := onlyURL(nodes, "rpc")
	gateway, gatewayErr := onlyURL(c.endpoints.gatewayURLs(c.app), "ipfs")
	if err := errors.Join(endpointErr, gatewayErr); err != nil {
		return err
	}
	if (endpoint == nil && gateway == nil) || !api.IsLoopback(c.address) {
		return usagef("give --rpc or --ipfs, and a loopback address to --listen")
	}

	recorder, err := tapes.Append(args[0])
	if err != nil {
		return err
	}
	defer recorder.Close()
	if err := recorder.Begin(tapes.Begin{Command: "tape proxy", Build: build.Version()}, nil); err != nil {
		return err
	}

	proxy := tapes.Handler(tapes.Proxy{Node: endpoint, Gateway: gateway, Next: recorder.Transport(c.app.network.Transport())})

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), proxyTimeout)
		defer cancel()

		proxy.ServeHTTP(w, r.WithContext(ctx))
		if recorder.Err() != nil {
			// To go on would leave a hole in the tape.
			stop()
		}
	})

	err = c.app.serveNode(ctx, c.address, "recording to "+args[0], api.Guard("", handler))
	return errors.Join(err, recorder.End(tapes.End{}))
}

// onlyURL returns the one URL that a flag names, or nil if it names none.
func onlyURL(urls []string, flag string) (*url.URL, error) {
	if len(urls) == 0 {
		return nil, nil
	}
	if len(urls) > 1 {
		return nil, usagef("the proxy takes one --%s", flag)
	}
	if _, err := rpc.Origins(urls); err != nil {
		return nil, err
	}
	return url.Parse(strings.TrimSpace(urls[0]))
}

type tapeServeCommand struct {
	app     *app
	latency latency
	trouble troubleFlags
	seed    uint64
	play    time.Duration
	address string
}

func newTapeServeCommand(a *app) *cobra.Command {
	c := &tapeServeCommand{app: a, seed: 1}
	cmd := &cobra.Command{
		Use:   "serve TAPE",
		Short: "Replay a tape as a JSON-RPC node and an IPFS gateway",
		Long: `Answer, over HTTP and WebSocket, any request that follows from the tape. Any other gets a JSON-RPC error, with code -32001, that says what the tape lacks.
The head is the tape's last block. With --play it starts where the recording did, and goes through the recorded heads and reorgs.`,
		Example: "  mynah tape serve other.tape --latency 50ms --faults throttled,reset\n  mynah tape serve tapes --play 200ms",
		Args:    cobra.ExactArgs(1),
		RunE:    c.run,
	}

	c.latency.add(cmd)
	c.trouble.add(cmd)
	numberFlag(cmd, &c.seed, "seed", "the same seed gives the same faults")
	cmd.Flags().DurationVar(&c.play, "play", 0, "move the head on this often, from the first request (default: it stands still)")
	listenFlag(cmd, &c.address, "127.0.0.1:8545")
	return cmd
}

func (c *tapeServeCommand) run(cmd *cobra.Command, args []string) error {
	if c.play < 0 {
		return usagef("--play must be a time above zero, such as 200ms")
	}

	tape, err := openTape(args[0])
	if err != nil {
		return err
	}
	defer tape.Close()

	replayer := tape.Replayer()
	replayer.Latency = c.latency.fixed
	replayer.RecordedLatency = c.latency.recorded
	served, err := node.ServeTape(cmd.Context(), tape, replayer)
	if err != nil {
		return err
	}

	provider, err := c.trouble.wrap(served.Node, c.seed)
	if err != nil {
		return err
	}
	provider.Stall = 10 * time.Minute
	handler := served.Node.Handler(provider)

	if c.play > 0 {
		player, err := served.Rewind()
		if err != nil {
			return err
		}
		handler = player.Play(cmd.Context(), c.play, handler)
	}
	return c.app.serveNode(cmd.Context(), c.address, "serving "+args[0], handler)
}
