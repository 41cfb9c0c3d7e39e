package tapes_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

// exchange is a call and the member of its reply. verdict may be "reject" or "check".
type exchange struct{ call, reply, verdict string }

func tapeOf(t *testing.T, begin tapes.Begin, exchanges ...exchange) *tapes.Tape {
	t.Helper()
	file := &memoryFile{}
	r := Must(tapes.AppendTo("t", file, 0))(t)
	Check(t, r.Begin(begin, nil))

	for _, x := range exchanges {
		response, _, err := post(r.Transport(answering(http.StatusOK, `{"id":7,`+x.reply+`}`)), "http://node", x.call)
		Check(t, err)
		switch onlyHeader := (&http.Response{Header: response.Header}); x.verdict {
		case "reject":
			r.Reject(onlyHeader, "no")
		case "check":
			r.SetAside(onlyHeader)
		}
	}

	tape := Must(open(file.data))(t)
	Check(t, tape.Verify())
	return tape
}

func wantAnswers(t *testing.T, replayer *tapes.Replayer, wanted map[string]string) {
	t.Helper()
	for question, want := range wanted {
		_, answer, err := post(replayer, "http://x", question)
		if got := fmt.Sprint(answer, err); !strings.Contains(got, want) {
			t.Errorf("%s: %s, want %s", question, got, want)
		}
	}
}

const missed = "the tape has no answer"

func TestACheckIsNoFactAndNoRejection(t *testing.T) {
	t.Parallel()
	tape := tapeOf(t, tapes.Begin{},
		exchange{call: logsCall(1, 2, ""), reply: `"result":[{"n":"fact"}]`},
		exchange{call: logsCall(1, 4, ""), reply: `"result":[{"n":"check"}]`, verdict: "check"},
	)
	wantAnswers(t, tape.Replayer(), map[string]string{logsCall(1, 2, ""): `[{"n":"fact"}]`, logsCall(3, 4, ""): missed})
	if info := Must(tape.Info())(t); info.Checks != 1 || info.Rejected != 0 {
		t.Errorf("%+v", info)
	}
}

func TestNullMeansNoLogsOnlyIfTheIndexerBelievedIt(t *testing.T) {
	t.Parallel()
	nulls := []exchange{
		{call: logsCall(1, 4, ""), reply: `"result":null`},
		{call: logsCall(5, 8, ""), reply: `"result":null`, verdict: "reject"},
	}
	wantAnswers(t, tapeOf(t, tapes.Begin{Nest: "n"}, nulls...).Replayer(), map[string]string{
		logsCall(1, 4, ""): `"result":[]`, logsCall(2, 3, ""): `"result":[]`, logsCall(5, 8, ""): missed,
	})
	wantAnswers(t, tapeOf(t, tapes.Begin{}, nulls...).Replayer(), map[string]string{logsCall(1, 4, ""): `"result":null`, logsCall(2, 3, ""): missed})
}

func TestACallIsAnsweredWhateverItsGas(t *testing.T) {
	t.Parallel()
	ethCall := func(message string) string { return call("eth_call", `[{"to":"0xab",`+message+`},"0x5"]`) }
	tape := tapeOf(t, tapes.Begin{Nest: "n"},
		exchange{call: ethCall(`"data":"0x01","gas":"0x2faf080"`), reply: `"error":{"code":-32000,"message":"gas limit reached"}`},
		exchange{call: ethCall(`"data":"0x01"`), reply: `"result":"0x11"`},
		exchange{call: ethCall(`"data":"0x02","gas":"0x2faf080"`), reply: `"result":"0x22"`},
	)
	wantAnswers(t, tape.Replayer(), map[string]string{ethCall(`"data":"0x01","gas":"0x2faf080"`): "0x11", ethCall(`"data":"0x02"`): missed})

	serving := tape.Replayer()
	serving.Serving = true
	wantAnswers(t, serving, map[string]string{
		ethCall(`"data":"0x02"`):                                   "0x22",
		ethCall(fmt.Sprintf(`"input":"0x02","from":"0x%040d"`, 0)): "0x22",
		ethCall(fmt.Sprintf(`"data":"0x02","from":"0x%040d"`, 1)):  missed,
	})
}

func TestAReceiptComesFromThoseOfItsBlock(t *testing.T) {
	t.Parallel()
	hash := func(n int) string { return fmt.Sprintf(`"0x%064x"`, n) }
	receipt := func(n int) string { return `{"blockNumber":"0x5","transactionHash":` + hash(n) + `}` }
	byHash := func(n int) string { return call("eth_getTransactionReceipt", "["+hash(n)+"]") }

	tape := tapeOf(t, tapes.Begin{},
		exchange{call: byHash(2), reply: `"result":null`},
		exchange{call: call("eth_getBlockReceipts", `["0x5"]`), reply: `"result":[` + receipt(1) + `,` + receipt(2) + `]`},
		exchange{call: call("eth_getBlockReceipts", `["0x5"]`), reply: `"result":[` + receipt(3) + `]`, verdict: "reject"},
	)
	wantAnswers(t, tape.Replayer(), map[string]string{byHash(1): receipt(1), byHash(2): receipt(2), byHash(3): missed})
}

// countedFile keeps count of how many files are open.
type countedFile struct {
	*os.File
	open *atomic.Int64
}

func (f countedFile) Close() error {
	f.open.Add(-1)
	return f.File.Close()
}

func TestAFolderOfManyTapesKeepsFewOpen(t *testing.T) {
	t.Parallel()
	const count, mostOpen = 2000, 64
	dir, previous := t.TempDir(), ""
	var paths []string
	for n := 1; n <= count; n++ {
		file := &memoryFile{}
		r := Must(tapes.AppendTo("t", file, 0))(t)
		Check(t, r.Begin(tapes.Begin{Previous: previous}, nil))
		ask(t, r.Transport(answering(http.StatusOK, fmt.Sprintf(`{"id":7,"result":[{"n":%d}]}`, n))), logsCall(n, n, ""))
		Check(t, r.End(tapes.End{}))

		previous = Must(open(file.data))(t).Hash()
		paths = append(paths, filepath.Join(dir, tapes.PartName(n)))
		Check(t, os.WriteFile(paths[n-1], file.data, 0o644))
	}

	var opened atomic.Int64
	tape := Must(tapes.Join(dir, paths, func(path string) (tapes.Opened, int64, error) {
		if opened.Add(1) > mostOpen {
			return nil, 0, errors.New("too many open files")
		}
		file, err := os.Open(path)
		return countedFile{File: file, open: &opened}, int64(len(ReadFile(t, path))), err
	}))(t)

	if answer := ask(t, tape.Replayer(), logsCall(1, count, "")); strings.Count(answer, `"n"`) != count {
		t.Error(answer)
	}
	Check(t, tape.Verify())

	// A file that is replaced while it is closed does not pass for the one that was opened.
	Check(t, os.WriteFile(paths[0], ReadFile(t, paths[1]), 0o644))
	if err := tape.Verify(); !errors.Is(err, tapes.ErrDamaged) {
		t.Errorf("with a replaced file: %v", err)
	}
	Check(t, tape.Close())
	if opened.Load() != 0 {
		t.Errorf("%d files stay open", opened.Load())
	}
}
