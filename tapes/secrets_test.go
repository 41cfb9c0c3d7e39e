package tapes_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

func eachRune(format func(rune) string) func(string) string {
	return func(text string) string {
		var out strings.Builder
		for _, r := range text {
			out.WriteString(format(r))
		}
		return out.String()
	}
}

func jsonEscape(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

// echoes are the ways in which servers write back what they were sent.
var echoes = map[string]func(string) string{
	"query":        url.QueryEscape,
	"path":         url.PathEscape,
	"json":         jsonEscape,
	"php":          func(text string) string { return strings.ReplaceAll(jsonEscape(text), "/", `\/`) },
	"html":         html.EscapeString,
	"all entities": eachRune(func(r rune) string { return fmt.Sprintf("&#x%X;", r) }),
	"all unicode": eachRune(func(r rune) (escaped string) {
		for _, unit := range utf16.Encode([]rune{r}) {
			escaped += fmt.Sprintf(`\u%04X`, unit)
		}
		return escaped
	}),
}

func TestEveryEchoOfAKeyIsMasked(t *testing.T) {
	t.Parallel()
	names := slices.Sorted(maps.Keys(echoes))
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.StringMatching(`[g-zG-Z][a-zA-Z0-9/+=<>"&_.😀-]{7,30}`).Draw(t, "key")
		var secrets tapes.Secrets
		secrets.LearnURL(rapid.SampledFrom([]string{
			"https://node/v2/" + url.PathEscape(key),
			"https://node/?apikey=" + url.QueryEscape(key),
			"https://" + url.UserPassword("me", key).String() + "@node",
		}).Draw(t, "url"))

		echo := rapid.SampledFrom([]string{key, strings.ToLower(key), strings.ToUpper(key)}).Draw(t, "case")
		for _, name := range rapid.SliceOfN(rapid.SampledFrom(names), 0, 3).Draw(t, "escapes") {
			echo = echoes[name](echo)
		}

		got := string(secrets.Mask([]byte(`Post "/v2/` + echo + `": refused`)))
		if want := `Post "/v2/` + strings.Repeat("*", len(echo)) + `": refused`; got != want {
			t.Fatalf("%s", got)
		}
	})
}

const (
	testKey     = "k3yK3yk3yK3yk3yK3y"
	testAddress = "0x00000000000000000000000000000000c0ffee01"
	// testURL has a key, and much else that is no key.
	testURL = "https://user:1234@node/archive/" + testAddress + "/" + testKey + "?chainId=42161&want=message&client=nethermind"
)

func answering(status int, answer string) Transport {
	return func(r *http.Request) (*http.Response, error) {
		response := sim.Respond(r, status, []byte(answer))
		// A key must not slip through between two reads.
		response.Body = io.NopCloser(iotest.OneByteReader(response.Body))
		return response, nil
	}
}

func TestOnlyWhatIsNotDataIsMasked(t *testing.T) {
	t.Parallel()
	const asked = `[{"id":1234,"method":"m"},{"id":"1234","method":"m"},{"id":42161,"method":"m"}]`
	basic := base64.StdEncoding.EncodeToString([]byte("user:1234"))

	// What lies between « and » must be starred out, and nothing else.
	for _, c := range []struct {
		request string
		status  int
		answer  string
	}{
		{asked, 200, `[{"id":1234,"result":[{"address":"ADDRESS","n":"}\"]KEY"}]}, {"id" : "1234","result":"Nethermind/1234"},{"result":"ADDRESS","id":42161}]`},
		{asked, 200, `[{"id":1234,"result":{"a":["KEY"]}},{"id":42161,"error":{"code":1234,"message":"«1234» and «KEY» need an archive, 12345 0x1234","data":{"result":"«KEY»"}}}]`},
		{`{"id":"` + testKey + `","method":"m"}`, 200, `{"id":"KEY","result":1}`},
		{asked, 200, `{"status":"0","result":"Invalid key «KEY»"}`},
		{asked, 200, `<html>"result": "«KEY»" Basic «` + basic + `»</html>`},
		{asked, 200, `{"id":1234,"result":["KEY","0x`},
		{asked, 401, `{"id":"«KEY»","result":{"path":"«KEY»"},"«KEY»":1}`},
		{asked, 429, `{"id": 1234,"error":{"message":"for «ADDRESS»"}}`},
		{asked, 502, strings.Repeat(".", 256<<10-5) + "«KEY»" + strings.Repeat(".", 1000)},
		{`{"query":"{a}"}`, 200, `{"data":{"a":"KEY ADDRESS"},"errors":[{"message":"«KEY»"}]}`},
	} {
		marked := strings.NewReplacer("KEY", testKey, "ADDRESS", testAddress).Replace(c.answer)
		answer := strings.NewReplacer("«", "", "»", "").Replace(marked)
		want := regexp.MustCompile("«.*?»").ReplaceAllStringFunc(marked, func(part string) string { return strings.Repeat("*", len(part)-len("«»")) })

		var secrets tapes.Secrets
		secrets.LearnURL(testURL)
		_, got, err := post(secrets.Transport(answering(c.status, answer)), testURL, c.request)
		if err != nil || got != want {
			t.Errorf("at the source: %v\n%.400s, want\n%.400s", err, got, want)
		}

		tape := Must(open(ReadFile(t, record(t, t.TempDir(), answering(c.status, answer), func(_ *tapes.Recorder, node http.RoundTripper) {
			_, _, err := post(node, testURL, c.request)
			Check(t, err)
		}))))(t)
		e := Must(tape.Entry(2))(t)
		if got := string(Must(tape.Body(e))(t)); got != want || string(e.Request) != c.request {
			t.Errorf("on the tape: %s\n%.400s, want\n%.400s", e.Request, got, want)
		}
	}
}

func TestHeadersAndErrorsAreMaskedAndKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	var secrets tapes.Secrets
	secrets.LearnURL(testURL)

	response, _, err := post(secrets.Transport(Transport(func(r *http.Request) (*http.Response, error) {
		response := sim.Respond(r, http.StatusTooManyRequests, nil)
		response.Status = "429 " + testKey
		response.Header = http.Header{"Retry-After": {"1234"}, "Content-Type": {"message/http; for=" + testKey}, "X-Path": {testKey}}
		return response, nil
	})), testURL, "")
	Check(t, err)
	if got := fmt.Sprint(response.Status, response.Header); strings.Contains(got, testKey) || !strings.Contains(got, "[1234]") || !strings.Contains(got, "message/http") {
		t.Error(got)
	}

	_, _, err = post(secrets.Transport(Transport(func(*http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("lookup %s: %w", strings.ToLower(testKey), io.ErrUnexpectedEOF)
	})), testURL, "")
	if !errors.Is(err, io.ErrUnexpectedEOF) || !strings.HasPrefix(err.Error(), "lookup ***") {
		t.Error(err)
	}
}

func TestANestsFilesKeepTheirMeaning(t *testing.T) {
	t.Parallel()
	const meaning = "address = '" + testAddress + "'\nalias = 'uniswap_v3_factory'\nchain_id = 42161\n"
	file := &memoryFile{}
	r := Must(tapes.AppendTo("t", file, 0))(t)
	r.Secrets.LearnURL(testURL + "&project=uniswap_v3_factory")
	Check(t, r.Begin(tapes.Begin{Nest: "n"}, map[string]string{"nest.toml": meaning, "a.sql": "SELECT 'https://node/" + testKey + "' -- by " + testKey}))

	files := Must(Must(open(file.data))(t).Sessions()[0].Files())(t)
	if files["nest.toml"] != meaning || strings.Contains(files["a.sql"], testKey) {
		t.Error(files)
	}
}

// BenchmarkMaskAnswer measures what masking adds to the reading of a large result.
func BenchmarkMaskAnswer(b *testing.B) {
	var secrets tapes.Secrets
	secrets.LearnURL(testURL)
	question := logsCall(1, 40, "")
	answer := []byte(ask(b, sim.Node{Chain: chain}, question))
	transport := secrets.Transport(Transport(func(r *http.Request) (*http.Response, error) { return sim.Respond(r, http.StatusOK, answer), nil }))

	b.SetBytes(int64(len(answer)))
	for b.Loop() {
		response := Must(transport.RoundTrip(Must(http.NewRequest(http.MethodPost, testURL, bytes.NewReader([]byte(question))))(b)))(b)
		Must(io.Copy(io.Discard, response.Body))(b)
	}
}
