package tapes_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

func header(number int, fork byte) string {
	return fmt.Sprintf(`"result":{"number":"%#x","hash":"0x%02x%062x","parentHash":"0x%064x"}`, number, fork, number, number-1)
}

// longTape writes a tape that is long enough for its index to be saved. It has an orphan and a rejected answer.
func longTape(t *testing.T, command string) []byte {
	file := &memoryFile{}
	r := Must(tapes.AppendTo("t", file, 0))(t)
	Check(t, r.Begin(tapes.Begin{Command: command}, map[string]string{"nest.toml": "x"}))
	add := func(question, reply string) *http.Response {
		response, _, err := post(r.Transport(answering(http.StatusOK, `{"id":7,`+reply+`}`)), "http://node", question)
		Check(t, err)
		return &http.Response{Header: response.Header}
	}

	latest := call("eth_getBlockByNumber", `["latest",false]`)
	for n := 1; n <= 9; n++ {
		add(latest, header(n, 0))
		add(logsCall(n, n, ""), fmt.Sprintf(`"result":[{"n":%d}]`, n))
	}
	add(latest, header(5, 0xff))
	add(call("eth_chainId", `[]`), `"result":"0x1"`)
	r.Reject(add(logsCall(3, 3, ""), `"result":[]`), "no")

	for n := range 50_000 {
		Check(t, r.Sync(uint64(n)))
	}
	Check(t, r.End(tapes.End{Digest: "d"}))
	return file.data
}

func TestASavedIndexGivesTheSameAnswers(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "long.tape")
	folder := t.TempDir()
	data := longTape(t, "a")
	Check(t, os.WriteFile(path, data, 0o644))

	// rewrite changes the tape without a trace in its size or time.
	written := Must(os.Stat(path))(t).ModTime()
	rewrite := func(data []byte) {
		Check(t, os.WriteFile(path, data, 0o644))
		Check(t, os.Chtimes(path, time.Time{}, written))
	}
	openAndAsk := func() *tapes.Tape {
		tape := Must(tapes.OpenIndexed(path, folder))(t)
		t.Cleanup(func() { Check(t, tape.Close()) })
		wantAnswers(t, tape.Replayer(), map[string]string{
			logsCall(2, 4, ""):                                              `[{"n":2},{"n":3},{"n":4}]`,
			logsCall(10, 10, ""):                                            missed,
			call("eth_chainId", `[]`):                                       `"0x1"`,
			call("eth_blockNumber", `[]`):                                   `"0x9"`,
			call("eth_getBlockByNumber", `["0x5",false]`):                   header(5, 0),
			call("eth_getBlockByHash", fmt.Sprintf(`["0x%064x",false]`, 7)): header(7, 0),
		})
		return tape
	}

	first := Must(openAndAsk().Info())(t)
	second := Must(openAndAsk().Info())(t)
	if first.Hash != second.Hash || first.Rejected != 1 || second.Rejected != 1 || !reflect.DeepEqual(first.Sessions[0].End, second.Sessions[0].End) {
		t.Errorf("opened afresh: %+v; by its index: %+v", first, second)
	}

	// With the index, damage is found when the record is read. That it opens shows that the index was used.
	damaged := bytes.Clone(data)
	damaged[len(data)/2] ^= 1
	rewrite(damaged)
	if err := openAndAsk().Verify(); !errors.Is(err, tapes.ErrDamaged) {
		t.Errorf("verifying a damaged tape: %v", err)
	}

	// A damaged index is not used.
	index := Must(filepath.Glob(folder + "/*"))(t)[0]
	saved := ReadFile(t, index)
	saved[100] ^= 1
	Check(t, os.WriteFile(index, saved, 0o600))
	if _, err := tapes.OpenIndexed(path, folder); !errors.Is(err, tapes.ErrDamaged) {
		t.Errorf("with a damaged index, the tape was not read afresh: %v", err)
	}

	// Nor is the index of another tape.
	rewrite(data)
	openAndAsk()
	rewrite(longTape(t, "b"))
	if command := openAndAsk().Sessions()[0].Command; command != "b" {
		t.Errorf("the replaced tape opens as that of command %q", command)
	}
}
