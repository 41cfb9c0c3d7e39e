package e2e

import (
	"bufio"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/tapes"
)

// get returns the status and the body as one text.
func get(t Failer, target string, headers ...string) string {
	request := Must(http.NewRequest(http.MethodGet, target, nil))(t)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response := Must(http.DefaultClient.Do(request))(t)
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(Must(io.ReadAll(response.Body))(t)))
}

func expect(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile("(?s)" + pattern).MatchString(got) {
		t.Errorf("no %s in %.3000s", pattern, got)
	}
}

// eventually polls another process, or a follower on the real clock.
func eventually(t *testing.T, target, pattern string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !regexp.MustCompile(pattern).MatchString(get(t, target)); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("no %s in %s", pattern, get(t, target))
		}
	}
}

func sqlAt(t Failer, base, statement string) string {
	return get(t, base+"/sql?q="+url.QueryEscape(statement))
}

func TestRunServesObservesAndStopsOnASignal(t *testing.T) {
	node, dir := sim.NewLive(rich, 80, 8), t.TempDir()
	provider := httptest.NewServer(tapes.Handler(node))
	defer provider.Close()
	Check(t, withEntities(rich.Nest("seal_span = 30"), 100_000, balances).WriteTo(dir))
	expect(t, mynah(t, 2, "run", "--dir", dir, "--rpc", provider.URL, "--max-memory", "512MiB"), `is 512 MiB, but these settings need 1\.\d GiB: the program 96 MiB \+`)
	expect(t, mynah(t, 2, "run", "--dir", dir, "--rpc", provider.URL, "--listen", ":0"), "needs a token")

	cmd := exec.CommandContext(t.Context(), "mynah", "run", "--dir", dir, "--rpc", provider.URL+"/SECRETkey", "--listen", "127.0.0.1:0", "--poll", "20ms", "--stall-after", "3s", "--record", dir+"/tapes")
	stdout := Must(cmd.StdoutPipe())(t)
	Check(t, cmd.Start())
	base := strings.TrimSpace(strings.TrimPrefix(Must(bufio.NewReader(stdout).ReadString('\n'))(t), "serving at "))
	eventually(t, base+"/tables", `"as_of_block":80,.*"final_through":72,"sealed_through":59`)
	node.Reorg(3, 4)
	eventually(t, base+"/tables", `"as_of_block":81`)
	expect(t, get(t, base+"/ready"), `^200`)
	expect(t, get(t, base+"/schema"), `"e0":\[{"name":"k".*"token__transfer":\[{"name":"block_number"`)
	for _, cached := range []bool{false, true} {
		expect(t, sqlAt(t, base, "SELECT max(block_number) AS m, (SELECT sum(balance) FROM e0) AS s FROM token__transfer"), fmt.Sprint(`^200 .*"as_of_block":81.*"cached":`, cached, `.*"rows":\[{"m":81,"s":"0"}]`))
	}
	expect(t, mynah(t, 0, "sql", "--dir", dir, "SELECT count(*) > 0 FROM e0"), "as of block 81")
	for _, block := range []uint64{7, 65, 81} { // sealed, final and not
		row := node.Node().Expected(block)["token__transfer"][1]
		expect(t, get(t, fmt.Sprint(base, "/tables/token__transfer/", block, "/1")), `^200 .*"rows":\[{[^}]*"tx_hash":"`+row["tx_hash"]+`"[^}]*"value":"`+row["value"]+`"}]`)
		expect(t, get(t, base+"/derived/e0/"+strings.ToUpper(row["to"])), `^200 {"applied_through":81.*"rows":\[{"k":"`+row["to"]+`","balance":"-?\d+"}]`)
	}
	next := regexp.MustCompile(`"next_page":"(\w+)"`).FindStringSubmatch(get(t, base+"/derived/e0?limit=2"))[1]
	for path, want := range map[string]string{
		"/derived/e0?limit=1&page=" + next: `^200 .*"rows":\[{"k":"` + string(Must(hex.DecodeString(next))(t)[1:]), "/derived/e0/nobody": "^404", "/derived/e9": "^404",
		"/tables/token__transfer/82": "^416 .*not_held.*blocks 1 to 81", "/tables/token__transfer/0": "^416", "/stream/token__transfer?from=99": "^416",
		"/tables/token__transfer/7/999": "^404", "/tables/token__approval/7": `^200 .*"rows":\[]`, "/tables/nothing/7": "^404", "/tables/token__transfer/x": "^400",
		"/sql?q=DROP+TABLE+e0": "^400 .*bad_statement", "/sql?q=FROM+range(200000)": "^422", "/stream/token__transfer?cursor=x": "^400", "/nowhere": "^404 .*not_found",
	} {
		expect(t, get(t, base+path), want)
	}
	for _, header := range [][]string{{"Origin", "https://example.org"}, {"Sec-Fetch-Site", "cross-site"}, {"Host", "rebound.example.org"}} {
		expect(t, get(t, base+"/tables", header...), "^403")
	}
	metrics := get(t, base+"/metrics")
	expect(t, metrics, `mynah_entity_current{entity="e0"} 1.*mynah_lag_blocks 0.*mynah_reorgs_total 1.*mynah_requests_total{class="ok",endpoint="http://127.0.0.1:\d+",method="eth_getLogs"}`)
	for _, file := range Must(filepath.Glob("../../examples/production/*.[yj][ms]*"))(t) {
		for _, name := range regexp.MustCompile(`(mynah|process)_[a-z_]+`).FindAllString(string(ReadFile(t, file)), -1) {
			expect(t, metrics, `\n`+name+`[ {]`)
		}
	}
	provider.Close()
	eventually(t, base+"/ready", `^503 .*stalled: no new block`)
	if expect(t, get(t, base+"/health"), "^200"); strings.Contains(get(t, base+"/metrics")+get(t, base+"/ready"), "SECRET") {
		t.Error("the key is shown")
	}
	Check(t, cmd.Process.Signal(syscall.SIGTERM))
	if kill := time.AfterFunc(10*time.Second, func() { _ = cmd.Process.Kill() }); cmd.Wait() != nil || !kill.Stop() {
		t.Fatal(cmd.ProcessState)
	}
	expect(t, mynah(t, 0, "run", "--replay", dir+"/tapes", "--exact", "--data", dir+"/again"), "up to block 81")

	t.Setenv("MYNAH_TOKEN", "open sesame")
	base, stop := serving(t, "serve", "--dir", dir, "--data", dir+"/again", "--sql-slots", "1", "--max-wait", "50ms", "--max-time", "2s")
	defer stop()
	expect(t, get(t, base+"/tables"), "^401")
	expect(t, get(t, base+"/tables", "Authorization", "Bearer open sesame", "Host", "indexer.internal"), `^200 .*"as_of_block":81`)
	var answers [2]string
	var both sync.WaitGroup
	for i := range answers {
		both.Go(func() {
			answers[i] = get(Background(t), base+"/sql?q=SELECT+sum(hash(range))+FROM+range(1000000000000)", "Authorization", "Bearer open sesame")[:3]
		})
	}
	if both.Wait(); !slices.Contains(answers[:], "503") || !slices.Contains(answers[:], "422") {
		t.Error(answers)
	}
}

func TestPromtoolAcceptsTheAlertsAndSeesThemFire(t *testing.T) {
	t.Parallel()
	var queries []any // the dashboard's, as rules
	for _, panel := range ReadJSON[struct{ Panels []struct{ Targets []object } }](t, "../../examples/production/dashboard.json").Panels {
		for _, target := range panel.Targets {
			queries = append(queries, object{"record": fmt.Sprint("q", len(queries)), "expr": target["expr"]})
		}
	}
	dashboard := t.TempDir() + "/dashboard.yml"
	Check(t, os.WriteFile(dashboard, Must(json.Marshal(object{"groups": []any{object{"name": "dashboard", "rules": queries}}}))(t), 0o644))
	for _, args := range [][]string{{"check", "rules", "--lint-fatal", "../../examples/production/alerts.yml", dashboard}, {"test", "rules", "testdata/alerts_test.yml"}} {
		if out, err := exec.CommandContext(t.Context(), Program(t, "promtool"), args...).CombinedOutput(); err != nil || len(queries) == 0 {
			t.Errorf("%v: %s", err, out)
		}
	}
}

// streamClient keeps a copy of a table, and reconnects after every few lines.
type streamClient struct {
	base, cursor string
	hashes       []string // of each row's block
	blocks       []uint64
	reorgs       int
}

func (c *streamClient) readUntil(t *testing.T, next uint64, hash string, linesAtOnce int) {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); {
		ctx, cancel := context.WithDeadline(background, deadline)
		response := Must(http.DefaultClient.Do(Must(http.NewRequestWithContext(ctx, http.MethodGet, c.base+"/stream/token__transfer?cursor="+c.cursor, nil))(t)))(t)
		lines, done := json.NewDecoder(response.Body), false
		for n := 0; n < linesAtOnce && !done; n++ {
			var line struct {
				Type, Cursor string
				Block        uint64
				From         uint64 `json:"from_block"`
				Next         uint64 `json:"next_block"`
				Rows         []struct {
					Hash string `json:"block_hash"`
				}
			}
			Check(t, lines.Decode(&line))
			if keep, _ := slices.BinarySearch(c.blocks, line.From); line.Type == "reorg" {
				c.blocks, c.hashes, c.reorgs = c.blocks[:keep], c.hashes[:keep], c.reorgs+1
			}
			for _, row := range line.Rows {
				c.blocks, c.hashes = append(c.blocks, line.Block), append(c.hashes, row.Hash)
			}
			c.cursor, done = line.Cursor, line.Next == next && c.hashes[len(c.hashes)-1] == hash
		}
		cancel()
		if response.Body.Close(); done {
			return
		}
	}
	t.Fatal("the stream did not get there")
}

func TestAStreamResumesWithoutGapOrDuplicateThroughReorgs(t *testing.T) {
	t.Parallel()
	node := sim.NewLive(rich, 50, 6)
	f := follower(simNest(t, rich, "seal_span = 20"), node)
	var clients [2]streamClient
	f.Serve = func(source *snapshot.Source) func() {
		handler := Must(api.New(source, api.Options{SlotWait: time.Second, Limits: query.DefaultLimits(), StreamPoll: time.Millisecond, Monitor: api.NewMonitor()}))(t)
		server := httptest.NewServer(handler)
		clients[0].base, clients[1].base = server.URL, server.URL
		return server.Close
	}
	var connected sync.WaitGroup
	changes := [][2]uint64{{0, 2}, {3, 3}, {4, 2}, {0, 15}, {6, 7}, {0, 0}}
	Must(follow(f, func(n int) bool {
		connected.Wait()
		at := node.Node()
		clients[0].readUntil(t, at.Tip.Head+1, at.Hash(at.Tip.Head).Hex(), 3)
		var want []string
		for block := uint64(1); block <= at.Tip.Head; block++ {
			want = append(want, slices.Repeat([]string{at.Hash(block).Hex()}, len(at.Expected(block)["token__transfer"]))...)
		}
		if !slices.Equal(clients[0].hashes, want) || n > 0 && !slices.Equal(clients[1].hashes, want) {
			t.Errorf("step %d: %d and %d rows, not %d", n, len(clients[0].hashes), len(clients[1].hashes), len(want))
		}
		if node.Reorg(changes[n][0], changes[n][1]); n+1 == len(changes) {
			return false
		}
		at = node.Node() // the second client is connected while this change comes in
		connected.Go(func() { clients[1].readUntil(t, at.Tip.Head+1, at.Hash(at.Tip.Head).Hex(), 1000) })
		return true
	}))(t)
	if clients[0].reorgs != 3 || clients[1].reorgs < 3 {
		t.Error(clients[0].reorgs, clients[1].reorgs)
	}
}
