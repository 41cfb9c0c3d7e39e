package fleet_test

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/internal/fleet"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/tapes"
)

// TestMain puts this test binary on the PATH as mynah.
func TestMain(m *testing.M) {
	duck.UseChildProcesses()
	testscript.Main(m, map[string]func(){"mynah": func() { os.Exit(cli.Main()) }})
}

// cluster is a Temporal server and an S3 server that can be cut off.
type cluster struct {
	testing.TB
	temporal, direct string
	s3               *minio.Client
	down             *atomic.Bool
}

func startCluster(t testing.TB) cluster {
	c := cluster{TB: t, temporal: StartTemporal(t), down: new(atomic.Bool)}
	c.direct, c.s3 = StartS3(t)
	proxy := httputil.NewSingleHostReverseProxy(Must(url.Parse(c.direct))(t))
	proxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	t.Setenv("AWS_ENDPOINT_URL", c.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.down.Load() {
			panic(http.ErrAbortHandler)
		}
		proxy.ServeHTTP(w, r)
	})))
	return c
}

func (c cluster) in(t testing.TB) cluster { c.TB = t; return c }

func (c cluster) serve(handler http.Handler) string {
	server := httptest.NewServer(handler)
	c.Cleanup(server.Close)
	return server.URL
}

func (c cluster) node(transport http.RoundTripper) string { return c.serve(tapes.Handler(transport)) }

// pool names a queue that is this test's alone.
func (c cluster) pool(args ...string) []string {
	return append(args, "--temporal", c.temporal, "--queue", c.Name())
}

func (c cluster) start(args ...string) (*exec.Cmd, *bufio.Reader) {
	var log strings.Builder
	cmd := exec.CommandContext(c.Context(), "mynah", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+c.TempDir()), &log
	stdout := Must(cmd.StdoutPipe())(c)
	Check(c, cmd.Start())
	c.Cleanup(func() {
		if _ = cmd.Wait(); c.Failed() {
			c.Logf("mynah %s: %s", args[0], log.String()[max(0, log.Len()-1500):])
		}
	})
	return cmd, bufio.NewReader(stdout)
}

// worker returns the process and the URL of its status.
func (c cluster) worker(flags ...string) (*exec.Cmd, string) {
	cmd, stdout := c.start(c.pool(append([]string{"worker"}, flags...)...)...)
	line := Must(stdout.ReadString('\n'))(c)
	return cmd, line[strings.Index(line, "http") : len(line)-1]
}

func (c cluster) mynah(wantExit int, args ...string) string {
	c.Helper()
	var stdout, stderr strings.Builder
	if code := cli.Run(c.Context(), args, &stdout, &stderr); code != wantExit {
		c.Fatalf("mynah %v: exit %d\n%s%s", args, code, &stdout, &stderr)
	} else if code == 0 && args[len(args)-1] == "--json" {
		return stdout.String()
	}
	return stdout.String() + stderr.String()
}

func (c cluster) says(text string, wantExit int, args ...string) {
	c.Helper()
	if out := c.mynah(wantExit, args...); !strings.Contains(out, text) {
		c.Errorf("mynah %v: no %q in %s", args, text, out)
	}
}

func at(prefix string) string { return "s3://" + Bucket + "/" + prefix }

func (c cluster) backfill(prefix string, flags ...string) (result fleet.Result) {
	c.Helper()
	Check(c, json.Unmarshal([]byte(c.mynah(0, append(c.pool(append([]string{"backfill", "--store", at(prefix)}, flags...)...), "--json")...)), &result))
	return result
}

func (c cluster) keys(prefix string) (keys []string) {
	for object := range c.s3.ListObjectsIter(c.Context(), Bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
		keys = append(keys, Must(object.Key, object.Err)(c))
	}
	return keys
}

func (c cluster) get(key string) []byte {
	return Must(io.ReadAll(Must(c.s3.GetObject(c.Context(), Bucket, key, minio.GetObjectOptions{}))(c)))(c)
}

func (c cluster) put(key string, data []byte) {
	Must(c.s3.PutObject(c.Context(), Bucket, key, strings.NewReader(string(data)), int64(len(data)), minio.PutObjectOptions{}))(c)
}

func (c cluster) remove(key string) {
	Check(c, c.s3.RemoveObject(c.Context(), Bucket, key, minio.RemoveObjectOptions{}))
}

func (c cluster) spoil(key string) {
	data := c.get(key)
	data[len(data)/2] ^= 1
	c.put(key, data)
}

func (c cluster) stored(prefix string) map[string]string {
	all := map[string]string{}
	for _, key := range c.keys(prefix + "/segments/") {
		all[strings.TrimPrefix(key, prefix+"/")] = fmt.Sprintf("%x", sha256.Sum256(c.get(key)))
	}
	return all
}

func onDisk(t Failer, data string) map[string]string {
	all := map[string]string{}
	Check(t, fs.WalkDir(os.DirFS(data), "segments", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all[name] = fmt.Sprintf("%x", sha256.Sum256(ReadFile(t, data+"/"+name)))
		}
		return err
	}))
	return all
}

// local returns the hashes of what one machine seals.
func (c cluster) local(flags ...string) map[string]string {
	data := c.TempDir()
	c.mynah(0, append([]string{"backfill", "--data", data}, flags...)...)
	return onDisk(c, data)
}

func (c cluster) same(want, got map[string]string) {
	c.Helper()
	if diff := cmp.Diff(want, got); diff != "" || len(want) < 2 {
		c.Fatalf("other bytes:\n%s", diff)
	}
}

func fetch(t Failer, url string) string {
	response := Must(http.Get(url))(t)
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(Must(io.ReadAll(response.Body))(t)))
}
