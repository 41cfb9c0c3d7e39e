package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

// keyTrial runs commands against servers that echo their keys, and gathers all that the commands leave behind.
type keyTrial struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	// halves holds both ends of every key. They are letters and digits, which no escape changes.
	halves []string

	mu     sync.Mutex
	output bytes.Buffer
}

func (k *keyTrial) Write(p []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.output.Write(p)
}

func (k *keyTrial) newKey() string {
	const alphabet = "ghjkmnpqrstuvwyzGHJKMNPQRSTUVWYZ0123456789"
	half := func() string {
		text := []byte("k7")
		for range 6 + k.random.IntN(10) {
			text = append(text, alphabet[k.random.IntN(len(alphabet))])
		}
		k.halves = append(k.halves, strings.ToLower(string(text)))
		return string(text)
	}
	return half() + []string{"", "-", "/", "+", "=", "&", "<"}[k.random.IntN(7)] + half()
}

// withKeys returns a server's URL with keys in every part of it, and with data that a tape needs.
func (k *keyTrial) withKeys(server string, token string) string {
	login := url.UserPassword(k.newKey(), []string{k.newKey(), "1234"}[k.random.IntN(2)])
	return fmt.Sprintf("%s/v2/%s/%s?chainId=42161&apikey=%s",
		strings.Replace(server, "//", "//"+login.String()+"@", 1), token, url.PathEscape(k.newKey()), url.QueryEscape(k.newKey()))
}

// refuse writes back all that a request holds, in one of the ways that servers do.
func refuse(w http.ResponseWriter, r *http.Request, style int) {
	user, password, _ := r.BasicAuth()
	echo := fmt.Sprint(r.URL.Path, " ", r.URL.RequestURI(), " ", r.FormValue("apikey"), " ", user, ":", password, " ", r.Header.Get("Authorization"), " ", r.Header.Get("X-Key"))
	echo = []string{echo, strings.ToLower(echo), strings.ToUpper(echo), url.QueryEscape(echo)}[style/4%4]
	quoted, _ := json.Marshal("unauthorized: " + echo)

	w.Header().Set("Content-Type", "text/html; for="+url.QueryEscape(echo))
	switch style % 4 {
	case 0:
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprintf(w, "<html>unauthorized: %s</html>", html.EscapeString(echo))
	case 1:
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"data":%s}`, bytes.ReplaceAll(quoted, []byte("/"), []byte(`\/`)))
	case 2:
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":%s},"errors":[{"message":%[1]s}]}`, quoted)
	default:
		fmt.Fprintf(w, "<p>unauthorized: %s", html.EscapeString(echo))
	}
}

// run runs a command, and returns what it printed.
func (k *keyTrial) run(ctx context.Context, wantExit int, args ...string) string {
	k.t.Helper()
	var own strings.Builder
	if exit := cli.Run(ctx, args, io.MultiWriter(k, &own), k); exit != wantExit {
		k.t.Fatalf("mynah %v: exit %d\n%s", args, exit, &k.output)
	}
	return own.String()
}

func (k *keyTrial) path(name string) string { return filepath.Join(k.dir, name) }

func (k *keyTrial) checkNoKeyIsLeft() {
	places := map[string][]byte{"the output": k.output.Bytes()}
	decoder := Must(zstd.NewReader(nil))(k.t)
	defer decoder.Close()
	Check(k.t, filepath.WalkDir(k.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		places[path] = ReadFile(k.t, path)
		if strings.HasSuffix(path, ".tape") {
			places[path], err = decoder.DecodeAll(places[path], nil)
		}
		return err
	}))

	for place, text := range places {
		text = bytes.ToLower(text)
		for _, half := range k.halves {
			if at := bytes.Index(text, []byte(half)); at >= 0 {
				k.t.Errorf("a key is in %s: %.300s", place, text[max(0, at-150):])
				break
			}
		}
	}
	if !bytes.Contains(k.output.Bytes(), []byte("********")) {
		k.t.Error("no echo reached the output, so the test shows nothing")
	}
}

func TestNoKeyIsInAnyOutputOrFileAndEveryTapeReplays(t *testing.T) {
	t.Parallel()
	seeds := uint64(4)
	if os.Getenv("MYNAH_FULL_SIZE") != "" {
		seeds = 32
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			k := &keyTrial{t: t, random: rand.New(rand.NewPCG(seed, 1)), dir: t.TempDir()}
			k.tryEveryCommand(int(seed * 5))
			k.checkNoKeyIsLeft()
		})
	}
}

func (k *keyTrial) tryEveryCommand(style int) {
	t, ctx := k.t, k.t.Context()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 20, Events: 40})
	token := strings.ToLower(chain.Token().Hex())
	headerKey := k.newKey()

	// One server has both endpoints, so that both get the header. The good one answers only if it does.
	var stopRun atomic.Pointer[context.CancelFunc]
	var polls atomic.Int64
	node := tapes.Handler(sim.Node{Chain: chain})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.URL.Path, "/good/") || r.Header.Get("X-Key") != headerKey {
			refuse(w, r, style)
			return
		}
		if stop := stopRun.Load(); stop != nil && strings.Contains(RequestBody(r), `"latest"`) && polls.Add(1) > 3 {
			(*stop)()
		}
		node.ServeHTTP(w, r)
	}))
	defer server.Close()
	good, bad := k.withKeys(server.URL+"/good", token), k.withKeys(server.URL, token)

	nestDir := t.TempDir()
	files := chain.Nest("")
	files[nest.ParityFile] = fmt.Sprintf("[[references]]\nname = 'graph'\nquery = 'SELECT 1 AS id'\nkey = ['id']\nentity = 'rows'\ngraphql = %q\n", bad)
	Check(t, files.WriteTo(nestDir))
	both := func(args ...string) []string {
		return append(args, "--dir", nestDir, "--rpc", bad, "--rpc", good, "--rpc-header", "X-Key: "+headerKey)
	}

	// The commands that record, and the replays of their tapes.
	digest := regexp.MustCompile(`digest \w+`)
	tape := k.path("run.tape")
	recorded := digest.FindString(k.run(ctx, 0, both("backfill", "--to", "10", "--data", k.path("1"), "--record", tape)...))
	for _, exact := range []string{"--exact=false", "--exact"} {
		if replayed := k.run(ctx, 0, "backfill", "--dir", k.dir, "--replay", tape, exact, "--data", k.path(exact)); recorded == "" || !strings.Contains(replayed, recorded) {
			t.Errorf("recorded %q, and replayed %s", recorded, replayed)
		}
	}
	k.run(ctx, 0, both("tape", "extend", tape, "--to", "20")...)
	k.run(ctx, 3, "parity", "--dir", nestDir, "--data", k.path("1"), "--record", tape, "--out", k.path("parity"))
	k.run(ctx, 0, "backfill", "--dir", k.dir, "--replay", tape, "--data", k.path("2"))
	k.run(ctx, 0, "tape", "verify", tape)
	k.run(ctx, 0, "tape", "ls", tape)

	following, stop := context.WithCancel(ctx)
	defer stop()
	stopRun.Store(&stop)
	k.run(following, 0, both("run", "--data", k.path("3"), "--record", k.path("tapes"), "--poll", "10ms", "--listen", "127.0.0.1:0")...)
	k.run(ctx, 0, "backfill", "--dir", k.dir, "--replay", k.path("tapes"), "--data", k.path("4"))

	// Another program's ids and addresses pass through the proxy, and come back from its tape.
	question := fmt.Sprintf(`[{"id":1234,"method":"eth_chainId"},{"id":42161,"method":"eth_getLogs","params":[{"address":%q,"fromBlock":"0x1","toBlock":"0x9"}]}]`, token)
	proxy, stopProxy := serving(t, "tape", "proxy", k.path("proxy.tape"), "--rpc", good, "--rpc-header", "X-Key: "+headerKey, "--ipfs", bad)
	want := fmt.Sprint(post(t, proxy, question))
	Check(t, Must(http.Get(proxy+"/ipfs/bafy"))(t).Body.Close())
	stopProxy()
	served, stopServing := serving(t, "tape", "serve", k.path("proxy.tape"))
	if got := fmt.Sprint(post(t, served, question)); got != want || !strings.Contains(got, token) {
		t.Errorf("the proxy gave %.300s, and its tape %.300s", want, got)
	}
	stopServing()

	// The commands that only ask.
	k.run(ctx, 1, both("doctor", "--ipfs", bad, "--out", k.path("doctor"), "--json")...)
	k.run(ctx, 0, "init", token, "--abi", nestDir+"/abis/token.json", "--dir", k.path("new"), "--rpc", bad, "--rpc-header", "X-Key: "+headerKey)
	k.run(ctx, 3, "tape", "publish", tape, bad)
	k.run(ctx, map[bool]int{true: 3, false: 1}[style%4 < 2], "tape", "fetch", bad, k.path("fetched"), "--hash", "00", "--json")
	k.run(ctx, 2, "backfill", "--rpc-header", "X-Key:", headerKey)
}

func TestEachEndpointGetsItsOwnHeaderFromTheEnvironment(t *testing.T) {
	chain, dir := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 20, Events: 40}), t.TempDir()
	Check(t, chain.Nest("").WriteTo(dir))
	args := []string{"doctor", "--dir", dir}

	for _, name := range []string{"FIRST", "SECOND"} {
		server := httptest.NewServer(tapes.Handler(Transport(func(r *http.Request) (*http.Response, error) {
			if got := r.Header.Values("Authorization"); len(got) != 1 || got[0] != "Bearer key of "+name {
				t.Errorf("%s was sent %q", name, got)
			}
			return sim.Node{Chain: chain}.RoundTrip(r)
		})))
		defer server.Close()
		t.Setenv("MYNAH_HEADER_"+name, server.URL+" Authorization: Bearer key of "+name)
		args = append(args, "--rpc", server.URL)
	}

	mynah(t, 0, args...)
	if out := mynah(t, 2, append(args, "--rpc-header", "X-Key: one")...); !strings.Contains(out, "MYNAH_HEADER_1") {
		t.Error(out)
	}
}
