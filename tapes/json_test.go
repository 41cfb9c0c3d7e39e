package tapes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/go-faster/jx"
	"pgregory.net/rapid"

	"github.com/mynah-indexer/mynah/harness/testkit"
)

func drawJSON(t *rapid.T, depth int) any {
	text := rapid.StringOf(rapid.SampledFrom([]rune(`ab{}[]",:\ N`)))
	switch kind := rapid.IntRange(0, 4).Draw(t, "kind"); {
	case kind == 0:
		return rapid.SampledFrom([]any{nil, true, -1.5, 12}).Draw(t, "scalar")
	case kind == 1 || depth == 0:
		return text.Draw(t, "text")
	case kind == 2:
		return drawList(t, depth-1)
	}

	object := map[string]any{}
	for _, value := range drawList(t, depth-1) {
		object[text.Draw(t, "key")] = value
	}
	return object
}

func drawList(t *rapid.T, depth int) []any {
	list := make([]any, rapid.IntRange(0, 4).Draw(t, "length"))
	for i := range list {
		list[i] = drawJSON(t, depth)
	}
	return list
}

func TestTheWalkerCutsJSONWhereTheStandardLibraryDoes(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		text := must(json.Marshal(drawList(t, 3)))
		if rapid.Bool().Draw(t, "indented") {
			text = must(json.MarshalIndent(json.RawMessage(text), "", "\t"))
		}
		var want []json.RawMessage
		testkit.Check(t, json.Unmarshal(text, &want))

		var got, asLogs []json.RawMessage
		for _, element := range elements(text) {
			got = append(got, element)
		}
		numberedLogs(text, func(_ int, log []byte, _ uint64) { asLogs = append(asLogs, log) })

		same := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
		if !slices.EqualFunc(got, want, same) || !slices.EqualFunc(asLogs, want, same) {
			t.Fatalf("%s was cut into %s and %s", text, got, asLogs)
		}
	})
}

// splitWithLibrary is numberedLogs as it would be written with jx, the fastest parser among our dependencies.
func splitWithLibrary(array []byte, yield func(offset int, log []byte, block uint64)) error {
	d := jx.DecodeBytes(array)
	return d.Arr(func(d *jx.Decoder) error {
		log, err := d.Raw()
		if err != nil {
			return err
		}

		var inner jx.Decoder
		inner.ResetBytes(log)
		var block uint64
		_ = inner.ObjBytes(func(d *jx.Decoder, key []byte) error {
			if string(key) != "blockNumber" {
				return d.Skip()
			}
			value, _ := d.Raw()
			block, _ = parseQuantity(value)
			return io.EOF // The rest of the log is not needed.
		})
		yield(cap(array)-cap(log), log, block)
		return nil
	})
}

// BenchmarkSplitLogs compares the walker with a library at the replayer's one
// hot job: finding each log of a recorded answer, and its block.
func BenchmarkSplitLogs(b *testing.B) {
	const count = 2000
	var logs [][]byte
	for i := range count {
		word := fmt.Sprintf(`"0x%064x"`, i)
		logs = append(logs, fmt.Appendf(nil, `{"address":"0x%040x","topics":[%[2]s,%[2]s,%[2]s],"data":%[2]s,"blockNumber":"%#[1]x","transactionHash":%[2]s,`+
			`"transactionIndex":"0x1","blockHash":%[2]s,"blockTimestamp":"0x6ab13b8c","logIndex":"0x2","removed":false}`, i, word))
	}
	array := fmt.Appendf(nil, "[%s]", bytes.Join(logs, comma))

	const rounds = 20
	var ours, library time.Duration
	var sums [2]uint64
	for b.Loop() {
		ours += testkit.CPUTime(b, func() {
			for range rounds {
				numberedLogs(array, func(_ int, _ []byte, block uint64) { sums[0] += block })
			}
		})
		library += testkit.CPUTime(b, func() {
			for range rounds {
				testkit.Check(b, splitWithLibrary(array, func(_ int, _ []byte, block uint64) { sums[1] += block }))
			}
		})
	}
	if sums[0] != sums[1] {
		b.Fatal("the two found other blocks")
	}

	split := float64(b.N * rounds * count)
	b.ReportMetric(float64(ours)/split, "ours-ns/log")
	b.ReportMetric(float64(library)/split, "jx-ns/log")
	b.ReportMetric(float64(library)/float64(ours), "jx/ours")
}

func TestCallsAreReadAsTheStandardLibraryReadsThem(t *testing.T) {
	t.Parallel()
	for _, body := range []string{
		`{"id":1,"method":"a","params":[1, {"b":2}]}`,
		` [ {"ID" : "x" , "Method":"\u0061", "PARAMS" : null , "other":[{}] } , null, {} ] `,
		`{"method":"a","method":null,"id":1,"id":null}`,
		`{"m\u0065thod":"a"}`,
		`[]`, `null`, ``, `7`, `[7]`, `[[]]`, `{"method":7}`, `{"method":"a"} x`, `[{"method":"a"},]`, `{"method":"a"`,
	} {
		calls, isBatch, err := ParseCalls([]byte(body))

		want := make([]Call, 1)
		wantErr := json.Unmarshal([]byte(body), &want[0])
		if isBatch {
			wantErr = json.Unmarshal([]byte(body), &want)
		}
		if (err == nil) != (wantErr == nil) || err == nil && fmt.Sprint(calls) != fmt.Sprint(want) {
			t.Errorf("%s gives %v, %v; want %v, %v", body, calls, err, want, wantErr)
		}
		for i := range calls {
			if err == nil && !bytes.Equal(calls[i].ID, want[i].ID) {
				t.Errorf("%s gives the id %s, want %s", body, calls[i].ID, want[i].ID)
			}
		}
	}
}
