package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

// serving runs a command that listens, in this process. stop ends it, and it must end well.
func serving(t *testing.T, args ...string) (url string, stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(background)
	stdout, printed := io.Pipe()
	var stderr strings.Builder
	exit := make(chan int, 1)
	go func() {
		exit <- cli.Run(ctx, append(args, "--listen", "127.0.0.1:0"), printed, &stderr)
		printed.Close()
	}()
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("mynah %v: exit %d\n%s", args, <-exit, &stderr)
	}
	return line[strings.Index(line, "http://") : len(line)-1], func() {
		if cancel(); <-exit != 0 {
			t.Errorf("mynah %v: %s", args, &stderr)
		}
	}
}

func post(t Failer, url, body string) (answer any) {
	response := Must(http.Post(url, "application/json", strings.NewReader(body)))(t)
	defer response.Body.Close()
	Check(t, json.NewDecoder(response.Body).Decode(&answer))
	return answer
}

func TestAServedTapeGivesTheRecordedAnswers(t *testing.T) {
	t.Parallel()
	suites := map[string][][2]string{}
	for _, file := range Corpus(t, "execution-apis/*/*.io") {
		for _, m := range regexp.MustCompile(`>> (.*)\n<< (.*)`).FindAllStringSubmatch(string(ReadFile(t, file)), -1) {
			suites["specification"] = append(suites["specification"], [2]string{m[1], m[2]})
		}
	}
	for _, file := range Corpus(t, "erigon-rpc-tests/*/*/*") {
		for _, test := range ReadJSON[[]struct{ Request, Response json.RawMessage }](t, file) {
			// Some tests expect no answer in particular.
			if chain := filepath.Dir(filepath.Dir(file)); regexp.MustCompile(`"result"|"error": ?\{`).Match(test.Response) {
				suites[chain] = append(suites[chain], [2]string{string(test.Request), string(test.Response)})
			}
		}
	}
	compared := 0
	for _, suite := range suites {
		answers := map[string]string{}
		node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, answers[RequestBody(r)]) }))
		tape, want := newTape(t, t.TempDir()), []any{}
		for _, pair := range suite {
			answers[pair[0]] = pair[1]
		}
		proxy, stop := serving(t, "tape", "proxy", tape, "--rpc", node.URL+"/v2/SECRETkey")
		for _, pair := range suite {
			want = append(want, post(t, proxy, pair[0]))
		}
		stop()
		node.Close()
		served, stop := serving(t, "tape", "serve", tape)
		for i, pair := range suite {
			if diff := cmp.Diff(want[i], post(t, served, pair[0])); diff != "" {
				t.Errorf("%.300s:\n%.600s", pair[0], diff)
			}
			compared++
		}
		if miss := fmt.Sprint(post(t, served, `{"id":7,"method":"eth_getBlockByNumber","params":["0x7654321",false]}`)); !regexp.MustCompile(`-32001.*no answer to eth_getBlockByNumber.*id:7`).MatchString(miss) {
			t.Error(miss)
		}
		stop()
	}
	if t.Log(compared, "requests"); compared < 170 {
		t.Error("too few")
	}
}

func TestABackfillThroughTheProxyAndFromItsTape(t *testing.T) {
	t.Parallel()
	chain, dir := everyKind(40), t.TempDir()
	node := httptest.NewServer(tapes.Handler(sim.Node{Chain: chain}))
	Check(t, chain.Nest("").WriteTo(dir))
	digest := func(url string) string {
		out := mynah(t, 0, "backfill", "--dir", dir, "--data", t.TempDir(), "--rpc", url, "--ipfs", url)
		return regexp.MustCompile(`digest \w+`).FindString(out)
	}
	proxy, stop := serving(t, "tape", "proxy", dir+"/t.tape", "--rpc", node.URL, "--ipfs", node.URL+"/ipfs")
	want := digest(proxy)
	stop()
	node.Close()
	served, stop := serving(t, "tape", "serve", dir+"/t.tape", "--faults", "reset,batch-short,out-of-order", "--latency", "1ms")
	if got := digest(served); got != want {
		t.Error(got, want)
	}
	stop()
}

func TestSliceMergeAndDiff(t *testing.T) {
	t.Parallel()
	chain, dir := sim.New(sim.Config{Seed: 2, Workload: sim.Mixed, Blocks: 40, Events: 200, Pairs: 6}), t.TempDir()
	_, whole, err := proving(t, simNest(t, chain, ""), sim.Node{Chain: chain}, nil)
	Check(t, err)
	mynah(t, 0, "tape", "slice", whole, dir+"/a", "--to", "15")
	mynah(t, 0, "tape", "slice", whole, dir+"/b", "--from", "16")
	mynah(t, 0, "tape", "slice", whole, dir+"/c", "--from", "18", "--to", "20")
	mynah(t, 3, "tape", "slice", dir+"/c", dir+"/d", "--to", "21")
	mynah(t, 0, "audit", dir+"/c", "--trust", chain.Hash(20).Hex())
	mynah(t, 2, "tape", "merge", dir+"/a", dir+"/c", dir+"/gap")
	if out := mynah(t, 0, "tape", "merge", dir+"/b", dir+"/a", dir+"/joined"); !strings.Contains(out, replayRun(t, whole).Tape.Latest().End.Digest) {
		t.Error(out)
	}
	mynah(t, 0, "backfill", "--replay", whole, "--data", dir+"/right")
	mynah(t, 0, "audit", dir+"/joined", "--trust", chain.Hash(40).Hex(), "--data", dir+"/right")
	mynah(t, 0, "tape", "diff", whole, dir+"/c")

	_, short, _ := proving(t, simNest(t, chain, ""), editing(sim.Node{Chain: chain}, droppingLogsOf("0x13")), func(o *live.Options) { o.Settings.Prove = false })
	mynah(t, 0, "backfill", "--replay", short, "--data", dir+"/wrong")
	for _, args := range [][]string{{"tape", "diff", short, whole}, {"verify", "diff", dir + "/wrong", dir + "/right", "--replay", whole}} {
		if out := mynah(t, 1, args...); !strings.Contains(out, "block 19, row 0") || !strings.Contains(out, args[2]+" is wrong by") || !strings.Contains(out, args[3]+" is right by") {
			t.Error(out)
		}
	}
	if out := mynah(t, 1, "audit", whole, "--trust", chain.Hash(40).Hex(), "--data", dir+"/wrong"); !strings.Contains(out, "block 19, row 0") {
		t.Error(out)
	}
}

func TestPublishingThroughARealIPFSNode(t *testing.T) {
	gateway, rpc, ipfs := StartKubo(t)
	dir, tape := t.TempDir(), newTape(t, t.TempDir())
	Must(record(t, background, liveRun(simNest(t, rich, ""), sim.Node{Chain: rich}), tape))(t)
	cid, hash := ipfs("add", "-Q", "--only-hash", tape), replayRun(t, tape).Tape.Hash()
	for _, to := range []string{dir, rpc} {
		if out := mynah(t, 0, "tape", "publish", tape, to); !strings.Contains(out, "cid  "+cid) || len(ReadFile(t, tape)) < 256<<10 {
			t.Error(out)
		}
	}
	web := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer web.Close()
	Check(t, os.WriteFile(dir+"/plain", ReadFile(t, tape), 0o644))
	mynah(t, 0, "tape", "fetch", cid, dir+"/1", "--ipfs", web.URL)
	mynah(t, 0, "tape", "fetch", web.URL+"/plain", dir+"/2", "--hash", hash)
	mynah(t, 0, "tape", "fetch", ipfs("add", "-Q", "--cid-version=1", tape), dir+"/3", "--ipfs", gateway)
	mynah(t, 1, "tape", "fetch", web.URL+"/plain", dir+"/no", "--hash", strings.Repeat("0", 64))
	mynah(t, 2, "tape", "fetch", web.URL+"/plain", dir+"/no")
	mynah(t, 3, "tape", "fetch", cid, dir+"/no", "--ipfs", gateway, "--max-size", "1kB")
	Check(t, os.WriteFile(dir+"/ipfs/"+cid, append(ReadFile(t, tape), 0), 0o644))
	mynah(t, 1, "tape", "fetch", cid, dir+"/no", "--ipfs", web.URL)
	mynah(t, 0, "tape", "fetch", cid, dir+"/no", "--ipfs", web.URL, "--ipfs", gateway)
}

func TestDoctorFindsLimitsAndTheMinority(t *testing.T) {
	t.Parallel()
	chain, dir := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 400, Events: 400}), t.TempDir()
	Check(t, chain.Nest("").WriteTo(dir))
	args, honest := []string{"doctor", "--dir", dir}, sim.Node{Chain: chain}
	busy := uint64(400)
	for len(chain.Expected(busy)) == 0 {
		busy--
	}
	pruned := Transport(func(r *http.Request) (*http.Response, error) {
		if m := regexp.MustCompile(`eth_call.*"(0x\w+)"]`).FindStringSubmatch(RequestBody(r)); m != nil && Quantity(Background(t), m[1]) <= chain.Head()-128 {
			return sim.Respond(r, http.StatusOK, []byte(`{"id":1,"error":{"code":-32000,"message":"missing trie node"}}`)), nil
		}
		return honest.RoundTrip(r)
	})
	for _, node := range []http.RoundTripper{
		&faulty.Provider{Next: pruned, Limits: faulty.Limits{MaxBlocks: 37, MaxBatch: 25, NoTimestamps: true, NoFinalized: true}},
		editing(honest, droppingLogsOf(fmt.Sprintf("%#x", busy))), &faulty.Provider{Next: honest, Limits: faulty.Limits{SilentCap: 150}},
	} {
		server := httptest.NewServer(tapes.Handler(node))
		defer server.Close()
		args = append(args, "--rpc", server.URL)
	}
	gateway := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer gateway.Close()
	out := mynah(t, 1, append(args, "--ipfs", gateway.URL)...)
	for _, want := range []string{
		"about 37 blocks", "25 calls", "last 128 blocks", "no: headers are fetched", "not supported", "64 blocks below the head", "150 logs, and it cuts",
		"at least 1000 calls", "in the minority: endpoint 2 ", "PASS    gateway 1",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in\n%s", want, out)
		}
	}
}
