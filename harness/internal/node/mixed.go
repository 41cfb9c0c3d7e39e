package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mynah-indexer/mynah/tapes"
)

// mixedBody is the answer to a request of which the node answers some calls itself.
// The chain's replies pass through unread, since a list of logs may have any size.
type mixedBody struct {
	io.Reader
	// fromChain has a body for each call that the chain answers, and nil for the others.
	fromChain []io.ReadCloser
}

func (b *mixedBody) Close() error {
	var failures []error
	for _, body := range b.fromChain {
		if body != nil {
			failures = append(failures, body.Close())
		}
	}
	return errors.Join(failures...)
}

// answerMixed returns the replies to the calls in their order.
func (n *Node) answerMixed(ctx context.Context, routes []route, isBatch bool) (io.ReadCloser, error) {
	// The chain is asked first, so that its failure cannot lose changes that a filter has given up.
	body := &mixedBody{fromChain: make([]io.ReadCloser, len(routes))}
	if err := n.forwardEach(ctx, routes, body.fromChain); err != nil {
		return nil, errors.Join(err, body.Close())
	}

	var parts []io.Reader
	for i, r := range routes {
		if i > 0 {
			parts = append(parts, strings.NewReader(","))
		}
		if r.local == nil {
			parts = append(parts, body.fromChain[i])
			continue
		}
		result, err := r.local(ctx)
		parts = append(parts, bytes.NewReader(encode(newReply(r.call.ID, result, err))))
	}

	body.Reader = io.MultiReader(parts...)
	if isBatch {
		body.Reader = io.MultiReader(strings.NewReader("["), body.Reader, strings.NewReader("]"))
	}
	return body, nil
}

// forwardEach gives each of the chain's calls a request of its own. They go at once, since a chain may delay each request.
func (n *Node) forwardEach(ctx context.Context, routes []route, bodies []io.ReadCloser) error {
	const mostAtOnce = 1000
	var group errgroup.Group
	group.SetLimit(mostAtOnce)

	for i, r := range routes {
		if r.local != nil {
			continue
		}
		group.Go(func() error {
			response, err := send(ctx, n.chain, encodeCalls([]tapes.Call{r.call}, false))
			if err != nil {
				return err
			}
			bodies[i] = response.Body
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("the chain answered with HTTP %d", response.StatusCode)
			}
			return nil
		})
	}
	return group.Wait()
}
