package tapes_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

var chain = sim.New(sim.Config{Seed: 5, Workload: sim.Mixed, Blocks: 40, Events: 120, Pairs: 3})

func post(transport http.RoundTripper, url, body string) (*http.Response, string, error) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return nil, "", err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, "", err
	}
	answer, err := io.ReadAll(response.Body)
	return response, string(answer), errors.Join(err, response.Body.Close())
}

func call(method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":7,"method":%q,"params":%s}`, method, params)
}

func logsCall(from, to int, rest string) string {
	return call("eth_getLogs", fmt.Sprintf(`[{"fromBlock":"%#x","toBlock":"%#x"%s}]`, from, to, rest))
}

func ask(t Failer, transport http.RoundTripper, body string) string {
	_, answer, err := post(transport, "http://node", body)
	Check(t, err)
	return answer
}

// record makes a finished tape of whatever use does, and returns its path.
func record(t Failer, dir string, node http.RoundTripper, use func(*tapes.Recorder, http.RoundTripper)) string {
	path := filepath.Join(Must(os.MkdirTemp(dir, ""))(t), "t.tape")
	r := Must(tapes.Append(path))(t)
	Check(t, r.Begin(tapes.Begin{Command: "test"}, map[string]string{"nest.toml": "x"}))
	use(r, r.Transport(node))
	Check(t, errors.Join(r.End(tapes.End{}), r.Close()))
	return path
}

func open(data []byte) (*tapes.Tape, error) {
	return tapes.Read("t", bytes.NewReader(data), int64(len(data)))
}

func smallTape(t testing.TB) []byte {
	return ReadFile(t, record(t, t.TempDir(), sim.Node{Chain: chain}, func(r *tapes.Recorder, node http.RoundTripper) {
		for block := 1; block <= 3; block++ {
			r.Input(uint64(block), 5)
			ask(t, node, logsCall(block, block, ""))
		}
	}))
}

func TestATapeCutAtAnyByteReplaysItsWholeRecords(t *testing.T) {
	whole := smallTape(t)
	ends := []int64{0}
	for e, err := range Must(open(whole))(t).Entries() {
		stored, _ := Must(e, err)(t).Sizes()
		ends = append(ends, ends[len(ends)-1]+stored)
	}
	for size := range len(whole) {
		tape := Must(open(whole[:size]))(t)
		if n := tape.Len(); tape.Finished() || ends[n] > int64(size) || ends[n+1] <= int64(size) || tape.Verify() != nil {
			t.Fatalf("cut at %d: %d records, finished: %t", size, n, tape.Finished())
		}
		for block := 1; block <= 3; block++ {
			_, answer, err := post(tape.Replayer(), "http://x", logsCall(block, block, ""))
			if _, missed := errors.AsType[*tapes.Miss](err); missed != (block >= tape.Len()) || !missed && answer != ask(t, sim.Node{Chain: chain}, logsCall(block, block, "")) {
				t.Fatalf("cut at %d, block %d: %v", size, block, err)
			}
		}
	}
}

func TestAnyFlippedBitIsFound(t *testing.T) {
	data := smallTape(t)
	for at := range data {
		for _, bit := range []byte{1, 0x80} {
			data[at] ^= bit
			tape, err := open(data)
			if err == nil {
				err = tape.Verify()
			}
			if !errors.Is(err, tapes.ErrDamaged) && (at >= 12 || !errors.Is(err, tapes.ErrForeign)) {
				t.Fatalf("byte %d: %v", at, err)
			}
			data[at] ^= bit
		}
	}
}

func TestRecordingResumesAfterACutAndKeepsOthersOut(t *testing.T) {
	whole, path := smallTape(t), filepath.Join(t.TempDir(), "t.tape")
	Check(t, os.WriteFile(path, whole[:len(whole)-300], 0o644))
	r := Must(tapes.Append(path))(t)
	if _, err := tapes.Append(path); !errors.Is(err, tapes.ErrLocked) {
		t.Errorf("a second recorder: %v", err)
	}
	Check(t, r.Begin(tapes.Begin{}, nil))
	ask(t, r.Transport(sim.Node{Chain: chain}), logsCall(3, 4, ""))
	Check(t, errors.Join(r.End(tapes.End{}), r.Close()))
	tape := Must(open(ReadFile(t, path)))(t)
	if !tape.Finished() || tape.Verify() != nil || ask(t, tape.Replayer(), logsCall(1, 4, "")) != ask(t, sim.Node{Chain: chain}, logsCall(1, 4, "")) {
		t.Error("the resumed tape is not whole")
	}
}

func TestZstdShowsTheContents(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), Program(t, "zstd"), "-dc")
	cmd.Stdin = bytes.NewReader(smallTape(t))
	text := string(Must(cmd.Output())(t))
	if !strings.Contains(text, "\n"+logsCall(2, 2, "")+"\n"+ask(t, sim.Node{Chain: chain}, logsCall(2, 2, ""))+"\n") {
		t.Error(text)
	}
}

// Whatever is recorded, a replay gives the node's own answer or none.
func TestContentReplayIsRightOrLoud(t *testing.T) {
	node := sim.Node{Chain: chain}
	var all struct {
		Result []struct {
			Address string
			Topics  []string
		}
	}
	Check(t, json.Unmarshal([]byte(ask(t, node, logsCall(1, 12, ""))), &all))
	drawCall := func(t *rapid.T, wide bool) string {
		from, to := rapid.IntRange(1, 12).Draw(t, "from"), rapid.IntRange(1, 12).Draw(t, "to")
		filter := map[string]any{}
		for _, key := range rapid.SliceOfN(rapid.SampledFrom([]string{"address", "topics", "second"}), 0, 2).Draw(t, "keys") {
			var addresses, first, second []string
			for _, log := range rapid.SliceOfN(rapid.SampledFrom(all.Result), 1, map[bool]int{true: 20, false: 3}[wide]).Draw(t, "logs") {
				addresses, first, second = append(addresses, log.Address), append(first, log.Topics[0]), append(second, log.Topics[len(log.Topics)-1])
			}
			filter[strings.Replace(key, "second", "topics", 1)] = map[string]any{"address": addresses, "topics": []any{first}, "second": []any{nil, second}}[key]
		}
		return logsCall(min(from, to), max(from, to), strings.TrimSuffix(","+strings.Trim(string(Must(json.Marshal(filter))(t)), "{}"), ","))
	}
	dir, answered := t.TempDir(), 0
	rapid.Check(t, func(t *rapid.T) {
		var recorded []string
		tape := Must(open(ReadFile(t, record(t, dir, node, func(_ *tapes.Recorder, node http.RoundTripper) {
			for range rapid.IntRange(1, 10).Draw(t, "calls") {
				recorded = append(recorded, drawCall(t, true))
				ask(t, node, recorded[len(recorded)-1])
			}
			ask(t, node, call("eth_getBlockReceipts", fmt.Sprintf(`["%#x"]`, rapid.IntRange(1, 12).Draw(t, "receipts"))))
		}))))(t)
		for i := range len(recorded) + 10 {
			question := drawCall(t, false)
			if i < len(recorded) {
				question = recorded[i]
			}
			_, answer, err := post(tape.Replayer(), "http://x", question)
			if i >= len(recorded) && (err != nil || strings.Contains(answer, "Try with this block range")) {
				continue
			}
			if answered++; answer != ask(t, node, question) {
				t.Fatalf("%s: %v %s", question, err, answer)
			}
		}
	})
	if answered < 500 {
		t.Errorf("only %d answers were compared", answered)
	}
}

func TestWhichAnswerCounts(t *testing.T) {
	var next string
	node := Transport(func(r *http.Request) (*http.Response, error) {
		return sim.Respond(r, http.StatusOK, []byte(`{"jsonrpc":"2.0","id":7,`+next+`}`)), nil
	})
	const full = `{"number":"0x5","hash":"0xaa","transactions":[{"hash":"0x01","to":null},{"hash":"0x02"}]}`
	head, block6, block7, state := call("eth_blockNumber", "[]"), call("eth_getBlockByNumber", `["0x6",false]`), call("eth_getBlockByNumber", `["0x7",false]`), call("eth_call", `[{"to":"0xAB"},"0x5"]`)
	tape := Must(open(ReadFile(t, record(t, t.TempDir(), node, func(r *tapes.Recorder, recording http.RoundTripper) {
		for _, step := range [][2]string{
			{head, `"result":"0x9"`}, {head, `"result":"0x3"`}, {head, `"result":"0xff","reject":1`},
			{logsCall(1, 2, ""), `"result":[{"blockNumber":"0x1","n":"old"},{"blockNumber":"0x2","n":"old"}]`},
			{logsCall(2, 2, ""), `"result":[ {"n":"}\"", "o":{"blockNumber":"0x1"}, "blockNumber":"0x02"} ]`},
			{logsCall(1, 2, ""), `"result":[],"reject":1`}, {logsCall(1, 2, ""), `"result":null,"error":{"code":1}`}, {logsCall(1, 2, ""), `"result":[{`},
			{call("eth_getBlockByHash", `["0xaa",true]`), `"result":` + full},
			{block6, `"result":null`}, {block7, `"result":` + full},
			{state, `"error":{"code":3,"message":"execution reverted"}`}, {state, `"error":{"code":-32000,"message":"timeout"}`},
		} {
			next = step[1]
			if response, _, err := post(recording, "http://node", step[0]); Must(true, err)(t) && strings.Contains(next, "reject") {
				r.Reject(response, "no")
			}
		}
	}))))(t)
	for question, want := range map[string]string{
		head:               `"result":"0x9"`,
		logsCall(1, 2, ""): `"result":[{"blockNumber":"0x1","n":"old"},{"n":"}\"", "o":{"blockNumber":"0x1"}, "blockNumber":"0x02"}]`,
		logsCall(2, 9, ""): "Try with this block range [0x2, 0x2]",
		logsCall(3, 9, ""): "no answer to eth_getLogs for blocks 3 to 9",
		call("eth_getBlockByNumber", `["0x5",true]`):  full,
		call("eth_getBlockByNumber", `["0x5",false]`): `"transactions":["0x01","0x02"]`,
		block6: `"result":null`,
		block7: "no answer to eth_getBlockByNumber for block 7",
		call("eth_call", `[ {"to":"0xab"}, "0x5" ]`): "execution reverted",
	} {
		if _, answer, err := post(tape.Replayer(), "http://x", question); !strings.Contains(fmt.Sprint(answer, err), want) {
			t.Errorf("%s: got %s %v", question, answer, err)
		}
	}
}

func TestNoCredentialReachesATape(t *testing.T) {
	const hexKey = "0123456789abcdef0123456789abcdef"
	secrets := []string{"pathSECRET", "query/SECRET", "query%2FSECRET", "userSECRET", "passSECRET", "headerSECRET", "hostSECRET0123456789abc", "/" + hexKey}
	const url = "https://userSECRET:passSECRET@hostSECRET0123456789abc.example/jsonrpc/pathSECRET/" + hexKey + "?key=query%2FSECRET"
	const data = `{"jsonrpc":"2.0","id":7,"result":"0xff` + hexKey + `"}`
	echo := strings.Join(secrets, " ")
	answers := []string{data, `{"jsonrpc":"2.0","id":7,"error":{"message":"` + echo + `"}}`, "<html>" + echo}
	node := Transport(func(r *http.Request) (response *http.Response, err error) {
		if len(answers) == 0 {
			return nil, errors.New(echo)
		}
		response, answers = sim.Respond(r, http.StatusOK, []byte(answers[0])), answers[1:]
		return response, nil
	})
	tape := Must(open(ReadFile(t, record(t, t.TempDir(), node, func(r *tapes.Recorder, recording http.RoundTripper) {
		withHeader := Transport(func(request *http.Request) (*http.Response, error) {
			request.Header.Set("Authorization", "Bearer headerSECRET")
			return recording.RoundTrip(request)
		})
		for i := range 4 {
			if response, _, err := post(withHeader, url, call("eth_call", fmt.Sprintf("[%d]", i))); i == 1 {
				r.Reject(Must(response, err)(t), echo)
			}
		}
	}))))(t)
	for e, err := range tape.Entries() {
		text := string(Must(json.Marshal(Must(e, err)(t).Record))(t)) + string(e.Request) + string(Must(tape.Body(e))(t))
		if strings.Contains(text, "SECRET") || strings.Contains(text, "/"+hexKey) {
			t.Error(text)
		}
	}
	if got := ask(t, tape.Replayer(), call("eth_call", "[0]")); got != data {
		t.Errorf("masking changed chain data: %s", got)
	}
}
