package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes"
)

var small = sim.New(sim.Config{Seed: 3, Workload: sim.ERC20, Blocks: 60, Events: 150})

func TestEachFaultFiresAndChangesNoByte(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 3, Workload: sim.ERC20, Blocks: 30, Events: 750})
	n := simNest(t, chain, "")
	want := cleanRun(t, chain, n, nil, nil)
	for _, fault := range faulty.All() {
		p := &faulty.Provider{Next: sim.Node{Chain: chain}, Seed: 1, Faults: []faulty.Fault{fault}, Rate: 0.3}
		if p.NoTimestamps = strings.HasSuffix(string(fault), "-block"); fault == "null-receipt" {
			p.MaxLogs = 10
		}
		n, want := n, want
		if fault == "empty-call" {
			p.Next, n = sim.Node{Chain: everything}, simNest(t, everything, "")
			want = cleanRun(t, everything, n, nil, nil)
		}
		o, tape := liveRun(n, p), newTape(t, t.TempDir())
		o.Settings.Window = 2
		if _, err := record(t, background, o, tape); err != nil || p.Fired()[fault] == 0 {
			t.Fatalf("%s fired %d times: %v", fault, p.Fired()[fault], err)
		}
		sameBytes(t, string(fault), want, o.FS)
		pathsAgree(t, tape, want)
	}
}

var idPattern = regexp.MustCompile(`"id":\s*(\d+|"\w+")`)

// refusing answers requests for logs with a real provider's error while refuse says so.
func refusing(e ProviderError, refuse func(*http.Request) bool) Transport {
	return func(r *http.Request) (*http.Response, error) {
		asked := RequestBody(r)
		if !strings.Contains(asked, "eth_getLogs") || !refuse(r) {
			return sim.Node{Chain: small}.RoundTrip(r)
		}
		ids := idPattern.FindAllString(asked, -1)
		response := sim.Respond(r, e.Status, []byte(idPattern.ReplaceAllString(e.Body, ids[len(ids)-1])))
		for name, value := range e.Headers {
			response.Header.Set(name, value)
		}
		return response, nil
	}
}

func TestEveryRealErrorEndsInRowsOrInTheProvidersWords(t *testing.T) {
	t.Parallel()
	n := simNest(t, small, "")
	want := cleanRun(t, small, n, nil, nil)
	for _, e := range ProviderErrors(t) {
		var asked atomic.Int64
		passing := liveRun(n, refusing(e, func(*http.Request) bool { return asked.Add(1) == 1 }))
		pool := liveRun(n, refusing(e, func(r *http.Request) bool { return r.URL.Host == "a" }))
		pool.Settings.Endpoints = []string{"http://a", "http://b"}
		for name, o := range map[string]live.Options{"once": passing, "on one of two endpoints": pool} {
			if _, err := live.Backfill(background, o); err != nil {
				t.Fatalf("%s, %s: %v", e.ID, name, err)
			}
			sameBytes(t, e.ID+", "+name, want, o.FS)
		}

		asked.Store(0)
		_, err := live.Backfill(background, liveRun(n, refusing(e, func(*http.Request) bool { return asked.Add(1) > 0 })))
		exhausted, ok := errors.AsType[*rpc.ExhaustedError](err)
		words := regexp.MustCompile(`"message":\s*"([^"]{1,25})|^\W*(\w+)`).FindAllStringSubmatch(e.Body, -1)
		if !ok || asked.Load() > 60 || !strings.Contains(exhausted.Error(), words[len(words)-1][1]+words[len(words)-1][2]) {
			t.Errorf("%s, for ever: after %d requests: %v", e.ID, asked.Load(), err)
		}
	}
}

func TestAThrottleIsNotARangeCap(t *testing.T) {
	t.Parallel()
	for _, e := range ProviderErrors(t) {
		if e.Class != "rate_limited" || e.ID == "retry-in-10m" {
			continue
		}
		var ranges []string
		Must(live.Backfill(background, liveRun(simNest(t, small, ""), refusing(e, func(r *http.Request) bool {
			ranges = append(ranges, regexp.MustCompile(`fromBlock.*toBlock":"\w+`).FindString(RequestBody(r)))
			return len(ranges) <= 6
		}))))(t)
		if ranges[6] != ranges[0] {
			t.Errorf("%s: %s shrank to %s", e.ID, ranges[0], ranges[6])
		}
	}
}

func TestABlockAboveTheCapIsTakenFromReceiptsOrRefused(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 4, Events: 900})
	n := simNest(t, chain, "")
	want := cleanRun(t, chain, n, nil, nil)
	for _, limits := range []faulty.Limits{{SilentCap: 100}, {MaxLogs: 100}} {
		p := &faulty.Provider{Next: sim.Node{Chain: chain}, Limits: limits}
		o, tape := liveRun(n, p), newTape(t, t.TempDir())
		Must(record(t, background, o, tape))(t)
		sameBytes(t, "from receipts", want, o.FS)
		pathsAgree(t, tape, want)

		p.NoReceipts = true
		_, err := live.Backfill(background, liveRun(n, p))
		WantError(t, err, "eth_getLogs for block", "100")
	}
}

func TestEndpointsOfAnotherChainAreNeverUsed(t *testing.T) {
	t.Parallel()
	var misused atomic.Bool
	pool := Transport(func(r *http.Request) (*http.Response, error) {
		if r.URL.Host == "b" {
			return sim.Node{Chain: small}.RoundTrip(r)
		}
		misused.CompareAndSwap(false, !strings.Contains(RequestBody(r), "eth_chainId"))
		return sim.Respond(r, http.StatusOK, []byte(`{"result":"0x89",`+idPattern.FindString(RequestBody(r))+"}")), nil
	})
	o := liveRun(simNest(t, small, ""), pool)
	if _, err := live.Backfill(background, o); !errors.Is(err, rpc.ErrWrongChain) || !strings.Contains(err.Error(), "chain 137") {
		t.Errorf("alone: %v", err)
	}
	o.Settings.Endpoints = []string{"http://a", "http://b"}
	tape := newTape(t, t.TempDir())
	if Must(record(t, background, o, tape))(t); misused.Load() {
		t.Error("the wrong endpoint was asked for data")
	}
	pathsAgree(t, tape, hashes(t, o.FS, data))
}

func TestDepthStandsInOnlyForAnUnsupportedTag(t *testing.T) {
	t.Parallel()
	untagged := &faulty.Provider{Next: sim.Node{Chain: small}, Limits: faulty.Limits{NoFinalized: true}}
	o, tape := liveRun(simNest(t, small, ""), untagged), newTape(t, t.TempDir())
	if result := Must(record(t, background, o, tape))(t); result.SealedThrough != small.Head()-nest.ChainByID(sim.ChainID).Depth {
		t.Errorf("sealed through %d", result.SealedThrough)
	}
	pathsAgree(t, tape, hashes(t, o.FS, data))

	failing := Transport(func(r *http.Request) (*http.Response, error) {
		if strings.Contains(RequestBody(r), "finalized") {
			return sim.Respond(r, http.StatusServiceUnavailable, []byte("down")), nil
		}
		return sim.Node{Chain: small}.RoundTrip(r)
	})
	_, err := live.Backfill(background, liveRun(simNest(t, small, ""), failing))
	WantError(t, err, "finalized block", "down")

	files := small.Nest("")
	files["nest.toml"] = strings.Replace(files["nest.toml"], fmt.Sprint(sim.ChainID), "77", 1)
	unlisted := EditAnswers(untagged, func(_, answer string) string {
		return strings.ReplaceAll(answer, fmt.Sprintf(`"%#x"`, sim.ChainID), `"0x4d"`)
	})
	_, err = live.Backfill(background, liveRun(Must(nest.Load(files))(t), unlisted))
	WantError(t, err, "set finality")

	o = liveRun(simNest(t, small, ""), sim.Node{Chain: small})
	o.Settings.To = new(small.Blocks + 1)
	if _, err = live.Backfill(background, o); !errors.Is(err, indexer.ErrNotFinal) {
		t.Error(err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("0"), len(p))), nil }

func TestAnEndlessAnswerIsRefusedAtTheLimit(t *testing.T) {
	t.Parallel()
	files := small.Nest("seal_span = 20")
	files["nest.toml"] += `events = ["Transfer"]`
	o := liveRun(Must(nest.Load(files))(t), Transport(func(r *http.Request) (*http.Response, error) {
		calls, _, _ := tapes.ParseCalls([]byte(RequestBody(r)))
		response, err := sim.Node{Chain: small}.RoundTrip(r)
		if strings.Contains(calls[len(calls)-1].String(), "blocks 21 ") {
			response.Body = io.NopCloser(io.MultiReader(strings.NewReader(`[{"result":[{"data":"0x`), endless{}))
		}
		return response, err
	}))
	o.Settings.To = new(uint64(20))
	Must(live.Backfill(background, o))(t)
	before := hashes(t, o.FS, data)
	o.Settings.To = nil
	transport := o.Transport
	o.Transport = Transport(func(r *http.Request) (*http.Response, error) {
		if strings.Contains(RequestBody(r), "Receipts") {
			return (&faulty.Provider{Limits: faulty.Limits{NoReceipts: true}}).RoundTrip(r)
		}
		return transport.RoundTrip(r)
	})
	_, err := live.Backfill(background, o)
	WantError(t, err, "block 21", "limit of 64 MiB", "narrow")
	sameBytes(t, "after the refusal", before, o.FS)
}

func TestOneEndpointIsAskedSeveralThingsAtOnce(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	together := make(chan struct{})
	o := liveRun(simNest(t, small, ""), Transport(func(r *http.Request) (*http.Response, error) {
		if strings.Contains(RequestBody(r), "eth_getLogs") {
			// Past the slow start, four requests must meet here for any to go on.
			if n := asked.Add(1); n == 14 {
				close(together)
			} else if n > 10 {
				select {
				case <-together:
				case <-r.Context().Done():
					t.Error("the requests came one at a time")
				}
			}
		}
		return sim.Node{Chain: small}.RoundTrip(r)
	}))
	o.Settings.Window = 2
	if Must(live.Backfill(background, o))(t); asked.Load() < 14 {
		t.Error("too few requests to tell")
	}
}
