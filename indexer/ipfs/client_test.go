package ipfs_test

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/loop"
)

func respond(status int, header http.Header, body string) (*http.Response, error) {
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func nameOf(t *testing.T, content string) ipfs.Name {
	root, _, err := ipfs.Add([]byte(content))
	Check(t, err)
	name, _ := ipfs.ParseName(root.String())
	return name
}

// getAll gets documents one after another from one gateway, in virtual time. It returns when each request was made.
func getAll(t *testing.T, deadline time.Duration, contents []string, gateway func(request int) (*http.Response, error)) (asked []time.Duration, stored int) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		world := env.NewWorld(Transport(func(*http.Request) (*http.Response, error) {
			asked = append(asked, time.Since(start))
			return gateway(len(asked))
		}), slog.New(slog.DiscardHandler))

		Check(t, loop.Run(t.Context(), world, func(l *loop.Loop) error {
			options := ipfs.Options{Gateways: []string{"http://g"}, Names: []string{"g"}, Concurrency: 4, Timeout: time.Minute, Deadline: deadline}
			client := ipfs.New(l, world, options)
			for _, content := range contents {
				document, err := client.Get(nameOf(t, content), 100, func() bool { return false })
				if err != nil {
					return err
				}
				if document.Status == ipfs.Stored {
					stored++
				}
			}
			return nil
		}))
	})
	return asked, stored
}

func TestAGatewayIsLeftAloneForAsLongAsItAsks(t *testing.T) {
	t.Parallel()
	throttlingOnce := func(seconds string) func(int) (*http.Response, error) {
		return func(request int) (*http.Response, error) {
			if request == 1 {
				return respond(http.StatusTooManyRequests, http.Header{"Retry-After": {seconds}}, "")
			}
			return respond(http.StatusOK, nil, "wanted")
		}
	}

	asked, stored := getAll(t, 2*time.Minute, []string{"wanted"}, throttlingOnce("60"))
	if len(asked) != 2 || asked[1] != time.Minute || stored != 1 {
		t.Errorf("asked at %v, and %d stored", asked, stored)
	}

	// A wait of a day costs one document its deadline, and holds up the next no longer than that.
	asked, stored = getAll(t, 2*time.Minute, []string{"other", "wanted"}, throttlingOnce("86400"))
	if len(asked) != 2 || asked[1] != 2*time.Minute || stored != 1 {
		t.Errorf("asked at %v, and %d stored", asked, stored)
	}
}

func TestARedirectForAProofNamesTheGatewayToAdd(t *testing.T) {
	t.Parallel()
	for location, want := range map[string]string{
		"https://trustless.example/ipfs/x?format=car":                "add https://trustless.example as a gateway",
		"https://" + strings.Repeat("b", 59) + ".ipfs.other.example": "add https://other.example as a gateway",
	} {
		gateway := ipfs.Gateway{URL: "http://g", Journal: env.NoJournal{}, Transport: Transport(func(r *http.Request) (*http.Response, error) {
			if r.URL.Query().Has("format") {
				return respond(http.StatusFound, http.Header{"Location": {location}}, "")
			}
			return respond(http.StatusOK, nil, "bytes that do not prove themselves")
		})}
		_, err := gateway.Fetch(t.Context(), nameOf(t, "wanted"), 100)
		WantError(t, err, want)
	}
}
