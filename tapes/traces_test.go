package tapes_test

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

func TestTracesAreReplayedByNumberOrHashAndNeverFromAnOrphan(t *testing.T) {
	t.Parallel()
	const tracer = `{"tracer":"callTracer"}`
	hash := func(n int) string { return fmt.Sprintf(`"0x%064x"`, n) }
	parent, orphan, kept := hash(4), hash(50), hash(5)
	header := func(number int, own, parent string) string {
		return fmt.Sprintf(`{"number":"%#x","hash":%s,"parentHash":%s}`, number, own, parent)
	}

	ask := func(transport http.RoundTripper, method, params string) (string, error) {
		body := fmt.Sprintf(`{"id":1,"method":%q,"params":[%s]}`, method, params)
		response, err := transport.RoundTrip(Must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://node", strings.NewReader(body)))(t))
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		return string(Must(io.ReadAll(response.Body))(t)), nil
	}

	// The chain leaves a block and comes back to it, so the orphan's traces are the latest on the tape.
	path := filepath.Join(t.TempDir(), "t.tape")
	recorder := Must(tapes.Append(path))(t)
	Check(t, recorder.Begin(tapes.Begin{Command: "run"}, nil))
	for _, exchange := range [][3]string{
		{"debug_traceBlockByNumber", `"0x4",` + tracer, `["final"]`},
		{"eth_getBlockByNumber", `"0x4",false`, header(4, parent, hash(3))},
		{"eth_getBlockByNumber", `"0x5",false`, header(5, kept, parent)},
		{"trace_block", `"0x5"`, `[{"blockHash":` + kept + `}]`},
		{"debug_traceBlockByHash", kept + "," + tracer, `["kept"]`},
		{"eth_getBlockByNumber", `"0x5",false`, header(5, orphan, parent)},
		{"trace_block", `"0x5"`, `[{"blockHash":` + orphan + `}]`},
		{"debug_traceBlockByHash", orphan + "," + tracer, `["orphan"]`},
		{"eth_getBlockByNumber", `"0x6",false`, header(6, hash(6), kept)},
	} {
		node := Transport(func(*http.Request) (*http.Response, error) {
			body := io.NopCloser(strings.NewReader(`{"id":1,"result":` + exchange[2] + `}`))
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: body}, nil
		})
		Must(ask(recorder.Transport(node), exchange[0], exchange[1]))(t)
	}
	Check(t, recorder.Close())

	tape := Must(tapes.Open(path))(t)
	defer tape.Close()
	for _, c := range [][3]string{
		{"trace_block", `"0x5"`, kept},
		{"debug_traceBlockByNumber", `"0x5",` + tracer, "kept"},
		{"debug_traceBlockByHash", orphan + "," + tracer, "orphan"},
		{"debug_traceBlockByHash", parent + "," + tracer, "final"},
	} {
		if answer := Must(ask(tape.Replayer(), c[0], c[1]))(t); !strings.Contains(answer, c[2]) {
			t.Errorf("%v: %s", c, answer)
		}
	}

	_, err := ask(tape.Replayer(), "debug_traceBlockByNumber", `"0x5",{"tracer":"prestateTracer"}`)
	WantError(t, err, "has no answer")
}
