// Package doctor measures what endpoints and gateways serve, and whether they agree.
//
// It asks each endpoint plainly, since the indexer's own client would hide the
// limits that are to be found. Limits that an endpoint states with an error are
// only listed (limits.go). Logs that it loses in silence fail a check (losses.go).
// Several endpoints are also asked the same questions (compare.go).
package doctor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/reports"
)

// Options says what to examine.
type Options struct {
	Nest      *nest.Nest
	Settings  indexer.Settings
	Transport http.RoundTripper
	// Document is what gateways are asked for.
	Document ipfs.Name
	// Pause is the first wait after a throttle.
	Pause time.Duration
}

// Run measures each endpoint and gateway, and compares the endpoints.
func Run(ctx context.Context, o Options) (*reports.Report, error) {
	urls := slices.Concat(o.Settings.Endpoints, o.Settings.StateEndpoints, o.Settings.TraceEndpoints)
	origins, err := rpc.Origins(urls)
	if err != nil {
		return nil, err
	}

	r := reports.New("doctor")
	r.Synthetic = o.Nest.ChainID == nest.SyntheticChainID

	var working []*endpoint
	for i, url := range urls {
		e := &endpoint{
			ctx:    ctx,
			nest:   o.Nest,
			name:   fmt.Sprintf("endpoint %d (%s)", i+1, origins[i]),
			client: rpc.Plain{URL: url, Transport: o.Transport, Timeout: o.Settings.Timeout},
			pause:  o.Pause,
		}
		if err := e.greet(); err != nil {
			r.Add(reports.Judge(e.name, "", []string{err.Error()}))
			continue
		}
		working = append(working, e)

		r.Add(reports.Judge(e.name, fmt.Sprintf("serves chain %d, up to block %d", o.Nest.ChainID, e.head), nil))
		r.Tables = append(r.Tables, e.measureLimits())

		// An endpoint for contract calls is never asked for logs.
		if i < len(o.Settings.Endpoints) && e.isAskedForLogs() {
			r.Add(e.findLosses())
		}
	}

	if len(working) > 1 {
		r.Add(compare(working)...)
	}
	for i, gateway := range o.Settings.Gateways {
		r.Add(timeGateway(ctx, o, i, gateway))
	}
	return r, context.Cause(ctx)
}
