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
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes"
)

// serveNode serves a transport as a node and a gateway until ctx ends.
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

// upstream returns the one URL in a list, or nil.
func upstream(urls []string, flag string) (*url.URL, error) {
	if len(urls) == 0 {
		return nil, nil
	} else if len(urls) > 1 {
		return nil, usagef("the proxy takes one --%s", flag)
	} else if _, err := rpc.Origins(urls); err != nil {
		return nil, err
	}
	return url.Parse(strings.TrimSpace(urls[0]))
}

func (a *app) tapeProxyCommand() *cobra.Command {
	o := a.options()
	var address string
	cmd := &cobra.Command{
		Use:     "proxy TAPE",
		Short:   "Record any program's RPC and IPFS traffic",
		Long:    "Pass requests on to an endpoint, and those for /ipfs/ to a gateway, appending every exchange to a tape. It serves on loopback only, since it lends out the endpoint's key.",
		Example: `  mynah tape proxy other.tape --rpc "$RPC_URL" --listen 127.0.0.1:8545`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			node, err := upstream(a.endpoints(o.settings.Endpoints, "MYNAH_RPC", nil), "rpc")
			gateway, gatewayErr := upstream(a.endpoints(o.settings.Gateways, "MYNAH_IPFS", nil), "ipfs")
			if err = errors.Join(err, gatewayErr); err != nil {
				return err
			} else if node == nil && gateway == nil || !api.IsLoopback(address) {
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
			network := live.Network()
			network.ResponseHeaderTimeout = 5 * time.Minute
			proxy := tapes.Handler(tapes.Proxy{Node: node, Gateway: gateway, Next: recorder.Transport(ipfs.FollowRedirects(network))})
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			err = a.serveNode(ctx, address, "recording to "+args[0], api.Guard("", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if proxy.ServeHTTP(w, r); recorder.Err() != nil {
					stop() // to go on would leave a hole in the tape
				}
			})))
			return errors.Join(err, recorder.End(tapes.End{}))
		},
	}
	o.rpcFlag(cmd)
	o.ipfsFlag(cmd)
	listenFlag(cmd, &address, "127.0.0.1:8545")
	return cmd
}

func (a *app) tapeServeCommand() *cobra.Command {
	o := a.options()
	var address string
	var trouble troubleFlags
	seed := uint64(1)
	cmd := &cobra.Command{
		Use:     "serve TAPE",
		Short:   "Replay a tape as a JSON-RPC node and an IPFS gateway",
		Long:    "Answer any request that the tape's facts cover. Any other gets a JSON-RPC error, with code -32001, that says what the tape lacks.",
		Example: "  mynah tape serve other.tape --latency 50ms --faults throttled,reset",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			tape, err := tapes.Open(args[0])
			if err != nil {
				return err
			}
			defer tape.Close()
			replayer := tape.Replayer()
			replayer.Latency, replayer.RecordedLatency = o.latency.fixed, o.latency.recorded
			provider, err := trouble.wrap(replayer, seed)
			if err != nil {
				return err
			}
			replayer.Serving, provider.Stall = true, 10*time.Minute
			return a.serveNode(cmd.Context(), address, "serving "+args[0], tapes.Handler(provider))
		},
	}
	latencyFlag(cmd, &o.latency)
	trouble.add(cmd)
	numberFlag(cmd, &seed, "seed", "decides which requests meet a fault")
	listenFlag(cmd, &address, "127.0.0.1:8545")
	return cmd
}
