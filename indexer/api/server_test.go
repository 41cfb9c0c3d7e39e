package api_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

func tokenChain() *sim.Chain {
	return sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 40, Events: 200})
}

// smallDataset returns a dataset of ten blocks, whose nest is in the folder dir.
func smallDataset(t *testing.T) (source *snapshot.Source, dir string) {
	chain := tokenChain()
	dir = t.TempDir()
	Check(t, chain.Nest("").WriteTo(dir))
	n := Must(nest.Load(nest.Dir(dir)))(t)
	data, _ := fixture.Backfill(t, fixture.Run{Nest: n, Node: sim.Node{Chain: chain}, To: new(uint64(10))})
	return snapshot.New(vfs.Default, data, n), dir
}

// serve returns the URL of a server with the given token and origins, and one slot for SQL.
func serve(t *testing.T, source *snapshot.Source, options api.Options) string {
	options.Slots = 1
	options.SlotWait = 10 * time.Second
	options.Limits = query.DefaultLimits()
	options.StreamPoll = time.Millisecond
	options.Monitor = api.NewMonitor()

	handler := Must(api.New(source, options))(t)
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.Close()
		Check(t, handler.Close())
	})
	return server.URL
}

// send makes a request with the given names and values of headers. The answer is closed when the test ends.
func send(t *testing.T, method, target, body string, headers ...string) *http.Response {
	t.Helper()
	request := Must(http.NewRequestWithContext(t.Context(), method, target, strings.NewReader(body)))(t)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")

	response := Must(http.DefaultClient.Do(request))(t)
	t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// expect matches a pattern against an answer's status and body.
func expect(t *testing.T, response *http.Response, pattern string) {
	t.Helper()
	got := fmt.Sprint(response.StatusCode, " ", string(Must(io.ReadAll(response.Body))(t)))
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("no %s in %.500s", pattern, got)
	}
}

func TestAStatementIsFoundInEveryKindOfBody(t *testing.T) {
	t.Parallel()
	source, _ := smallDataset(t)
	target := serve(t, source, api.Options{}) + "/sql"

	const two = `^200 .*"rows":\[{"n":2}]`
	for body, want := range map[string]string{
		"SELECT 6 & 3 AS n":                     two,
		"\uFEFFSELECT 1 + 1 AS n;\r\n":          two,
		"q=SELECT+6+%26+3+AS+n":                 two,
		"q=SELECT 2 AS n;":                      two,
		"q=SELECT+2+AS+n&x=1":                   two,
		"x=1&q=SELECT+2+AS+n":                   two,
		`{"q": "SELECT 2 AS n"}`:                two,
		"q=SELECT 6 & 3 AS n":                   `^400 .*write \\u0026 as %26`,
		"q=SELECT 5 % 3 AS n":                   "^400 .*write % as %25",
		`{"sql": "SELECT 2"}`:                   "^400 .*bad_request",
		"x=1":                                   "^400 .*give a SELECT",
		"SELECT 2" + strings.Repeat(" ", 2<<20): "^400 .*1 MiB",
	} {
		expect(t, send(t, http.MethodPost, target, body, "Content-Type", "application/x-www-form-urlencoded"), want)
	}

	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	Check(t, form.WriteField("q", "SELECT 2 AS n"))
	Check(t, form.Close())
	expect(t, send(t, http.MethodPost, target, body.String(), "Content-Type", form.FormDataContentType()), two)
}

func TestParametersAreOnlyEverValues(t *testing.T) {
	t.Parallel()
	source, _ := smallDataset(t)
	target := serve(t, source, api.Options{}) + "/sql"

	const wide = "115792089237316195423570985008687907853269984665640564039457584007913129639935"
	for body, want := range map[string]string{
		"q=SELECT+$a+AS+a&param_a=x'+OR+'1":                      `^200 .*"rows":\[{"a":"x' OR '1"}]`,
		"q=SELECT+$a+AS+a&param_a=y":                             `^200 .*"rows":\[{"a":"y"}]`,
		`{"q": "SELECT $a AS a", "params": {"a": ` + wide + `}}`: `^200 .*"rows":\[{"a":"` + wide + `"}]`,
		`{"q": "SELECT max(block_number) AS a FROM token__transfer WHERE block_number <= ?", "params": [9]}`: `^200 .*"rows":\[{"a":9}]`,
		`{"q": "SELECT $a", "params": {"a": null}}`:                                                          "^400 .*a string, a number or a bool",
		"q=SELECT+$a&param_a=1&param_a=2":                                                                    "^400 .*given twice",
		"q=SELECT+$a&param_b=1":                                                                              "^400 .*bad_statement",
	} {
		expect(t, send(t, http.MethodPost, target, body), want)
	}
	expect(t, send(t, http.MethodPost, target+"?param_1=in+the+URL", "SELECT $1 AS a"), `^200 .*"a":"in the URL"`)
}

func TestAChangedViewIsListedAndUsedWithoutARestart(t *testing.T) {
	t.Parallel()
	source, dir := smallDataset(t)
	base := serve(t, source, api.Options{})
	expect(t, send(t, http.MethodGet, base+"/tables", ""), `^200 .*"views":\[]`)
	expect(t, send(t, http.MethodPost, base+"/sql", "FROM answer"), "^400")

	Check(t, os.Mkdir(filepath.Join(dir, "views"), 0o755))
	for _, n := range []string{"1", "2"} {
		Check(t, os.WriteFile(filepath.Join(dir, "views/answer.sql"), []byte("SELECT "+n+" AS n"), 0o644))
		expect(t, send(t, http.MethodGet, base+"/tables", ""), `^200 .*"views":\["answer"]`)
		expect(t, send(t, http.MethodPost, base+"/sql", "FROM answer"), `^200 .*"rows":\[{"n":`+n+`}]`)
	}
}

func TestClientsThatStopReadingHoldNoSlot(t *testing.T) {
	t.Parallel()
	source, _ := smallDataset(t)
	target := serve(t, source, api.Options{}) + "/sql?q="

	// The answer is larger than the buffers of a socket that is not read.
	const size = 8 << 20
	var stalled []*http.Response
	for range 2 {
		stalled = append(stalled, send(t, http.MethodGet, target+url.QueryEscape(fmt.Sprintf("SELECT repeat('x', %d) AS x", size)), ""))
	}
	expect(t, send(t, http.MethodGet, target+"SELECT+1", ""), "^200")

	for _, response := range stalled {
		body := Must(io.ReadAll(response.Body))(t)
		if response.StatusCode != http.StatusOK || bytes.Count(body, []byte("x")) < size || !bytes.HasSuffix(body, []byte("}\n")) {
			t.Errorf("a late reader got status %d and %d bytes", response.StatusCode, len(body))
		}
	}
}

func TestOnlyListedOriginsAreServed(t *testing.T) {
	t.Parallel()
	const app = "https://app.example.org"
	source, _ := smallDataset(t)
	closed := serve(t, source, api.Options{}) + "/tables"
	listed := serve(t, source, api.Options{Origins: []string{app}}) + "/tables"
	open := serve(t, source, api.Options{Origins: []string{api.AnyOrigin}, Token: "sesame"}) + "/tables"

	for _, c := range []struct {
		method, target string
		headers        []string
		status         int
		shared         bool
	}{
		{target: closed, status: 200},
		{target: closed, headers: []string{"Origin", app}, status: 403},
		{target: listed, headers: []string{"Origin", app, "Sec-Fetch-Site", "cross-site"}, status: 200, shared: true},
		{target: listed, headers: []string{"Origin", app + ".example.com"}, status: 403},
		{target: listed, headers: []string{"Origin", "http://app.example.org"}, status: 403},
		{target: listed, headers: []string{"Origin", "null"}, status: 403},
		{target: listed, headers: []string{"Sec-Fetch-Site", "cross-site"}, status: 403},
		{target: listed, headers: []string{"Origin", app, "Host", "app.example.org"}, status: 403},
		{target: open, headers: []string{"Origin", app}, status: 401, shared: true},
		{target: open, headers: []string{"Origin", app, "Authorization", "Bearer sesame"}, status: 200, shared: true},
		{target: open, method: http.MethodOptions, headers: []string{"Origin", app, "Access-Control-Request-Method", "GET"}, status: 204, shared: true},
		{target: open, method: http.MethodOptions, status: 401},
	} {
		response := send(t, c.method, c.target, "", c.headers...)
		shared := response.Header.Get("Access-Control-Allow-Origin") == app
		if response.StatusCode != c.status || shared != c.shared {
			t.Errorf("%+v: status %d, with %v", c, response.StatusCode, response.Header)
		}
	}
}

func TestOriginsAreReadAsPeopleTypeThem(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		" HTTPS://App.Example.org/ ":  "https://app.example.org", //nolint:gocritic // People type spaces.
		"https://example.org:443":     "https://example.org",
		"http://example.org:443":      "http://example.org:443",
		"http://localhost:5173":       "http://localhost:5173",
		"http://[::1]:8080":           "http://[::1]:8080",
		"https://bücher.example":      "https://xn--bcher-kva.example",
		"https://example.bücher:8443": "https://example.xn--bcher-kva:8443",
		"*":                           "*",
		"example.org":                 "",
		"localhost:5173":              "",
		"null":                        "",
		"https://*.example.org":       "",
		"https://example.org/app":     "",
	} {
		got, err := api.ParseOrigin(text)
		if got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v", text, got, err)
		}
	}
}

func TestAStreamKeepsACopyOfAnEntityThroughAReorg(t *testing.T) {
	t.Parallel()
	chain := tokenChain()
	files := chain.Nest("")
	fixture.AddEntity(files, "per_block", "SELECT block_hash, count(*) AS n, sum(value_big) AS total FROM token__transfer GROUP BY 1", "block_hash")
	follower := fixture.Follow(t, Must(nest.Load(files))(t), sim.NewLive(chain, 20, 6))
	base := serve(t, follower.Source, api.Options{})

	type row struct {
		Hash  string `json:"block_hash"`
		N     int
		Total string
	}
	lines := bufio.NewScanner(send(t, http.MethodGet, base+"/stream/per_block", "").Body)
	var copied map[string]row
	removed := 0
	for _, head := range []uint64{20, 21} {
		for caughtUp := false; !caughtUp && lines.Scan(); {
			var line struct {
				Type          string
				Rows, Removed []row
				Next          uint64 `json:"next_block"`
				More          bool
			}
			Check(t, json.Unmarshal(lines.Bytes(), &line))

			if line.Type == "reset" {
				copied = map[string]row{}
			}
			for _, r := range line.Rows {
				copied[r.Hash] = r
			}
			for _, r := range line.Removed {
				delete(copied, r.Hash)
				removed++
			}
			caughtUp = line.Next == head+1 && !line.More
		}

		var page struct{ Rows []row }
		Check(t, json.NewDecoder(send(t, http.MethodGet, base+"/derived/per_block", "").Body).Decode(&page))
		for _, want := range page.Rows {
			if copied[want.Hash] != want || len(copied) != len(page.Rows) {
				t.Fatalf("at block %d the copy has %d rows and %v; the entity has %d and %v", head, len(copied), copied[want.Hash], len(page.Rows), want)
			}
		}
		follower.Reorg(4, 5)
	}
	if removed == 0 {
		t.Error("the reorg removed no row")
	}
}
