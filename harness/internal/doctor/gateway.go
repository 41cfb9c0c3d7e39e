package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/reports"
)

// timeGateway fetches a document three times, since the first may be slower than the rest.
func timeGateway(ctx context.Context, o Options, index int, gateway string) reports.Check {
	origins, err := rpc.Origins([]string{gateway})
	name := fmt.Sprintf("gateway %d (%s)", index+1, strings.Join(origins, ""))
	if err != nil {
		return reports.Judge(name, "", []string{err.Error()})
	}

	var took [3]time.Duration
	for i := range took {
		started := time.Now()
		if err := fetchDocument(ctx, o, gateway); err != nil {
			return reports.Judge(name, "", []string{err.Error()})
		}
		took[i] = time.Since(started).Round(100 * time.Microsecond)
	}
	return reports.Judge(name, fmt.Sprintf("%s took %s at first, then %s and %s", o.Document, took[0], took[1], took[2]), nil)
}

// fetchDocument uses the transport without an http.Client, whose errors would quote the URL and so its key.
func fetchDocument(ctx context.Context, o Options, gateway string) error {
	ctx, cancel := context.WithTimeout(ctx, o.Settings.Timeout)
	defer cancel()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, o.Document.URLAt(strings.TrimSpace(gateway), ""), nil)
	if err != nil {
		return errors.New("its URL is not valid")
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}

	response, err := o.Transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if response.StatusCode/100 != 2 {
		return fmt.Errorf("HTTP %d for %s", response.StatusCode, o.Document)
	}
	_, err = io.Copy(io.Discard, io.LimitReader(response.Body, rpc.MaxAnswer))
	return err
}
