package reports

import (
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"golang.org/x/perf/benchfmt"
)

const hostile = "@team <b>`x`</b> [a](b) | \x1b[2J\u202e\u2028\x00\nBenchmarkForged 1 1 ns/op\r\n```"

func rendered(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

// sample has the text in every place that takes one.
func sample(text string) *Report {
	r := New(text)
	r.Synthetic = true
	r.Note(text, "%s", text)
	for _, status := range []Status{Pass, Unclear, Fail} {
		r.Add(Check{Name: text, Status: status, Summary: text, Details: []string{text}})
	}
	r.Tables = []Table{{text, []string{text}, [][]string{{text}}}}
	r.Benchmarks = []Benchmark{{
		Name:    text,
		Metrics: []Metric{NewMetric(text, Seconds, []float64{2, 1, 3}), NewMetric("peak RSS", Bytes, []float64{5e7})},
		Stages:  []Stage{{"replay", 4, true}, {text, 3, false}, {"seal", 1, false}},
	}}
	r.Comparisons = []Comparison{{text, []float64{1, 1.1}, NewEstimate([]float64{1, 1.1}, 0.95)}}
	return r
}

func TestText(t *testing.T) {
	text := rendered(t, sample("x").WriteText)
	contains(t, text, "\nPASS    x: x\n          x\nUNCLEAR x: x\n")
	contains(t, strings.Join(strings.Fields(text), " "), "x 2 s 1 to 3 s 75% 3", "peak RSS 50 MB n/a n/a 1", "x 1.050× 1.000× to 1.100× 50% 2",
		"x 3 s 75.0% seal 1 s 25.0% x: harness, not spent in a live run stage cpu of all cpu replay 4 s 50.0%")
}

func TestEveryFormatIsPrintableAndSaysSynthetic(t *testing.T) {
	r := sample(hostile)
	for _, write := range []func(io.Writer) error{r.WriteText, r.WriteMarkdown, r.WriteJUnit, r.WriteBenchstat} {
		text := rendered(t, write)
		contains(t, text, "synthetic data")
		if strings.ContainsAny(text, "\x1b\u202e\u2028\x00\r") {
			t.Errorf("control characters in %q", text)
		}
	}
}

func TestMarkdownKeepsTextInCode(t *testing.T) {
	for text, want := range map[string]string{
		"hot = cold: 1.5 MB": "hot = cold: 1.5 MB", "@a": "` @a `", "#1": "` #1 `", "GH-1": "` GH-1 `", ":x:": "` :x: `", "&lt;": "` &lt; `",
		"www.a.example": "` www.a.example `", "*a*": "` *a* `", "$a$": "` $a$ `", "`a``": "``` `a`` ```", "a|b\nc": "` a\\|b\\nc `", `\|`: "` \\\\u007c `",
	} {
		if got := markdownCell(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
	// Here all code is fenced by four backticks, so the even parts are outside it.
	for i, part := range strings.Split(rendered(t, sample(hostile).WriteMarkdown), "````") {
		if i%2 == 0 && (strings.ContainsAny(part, "@[`") || strings.Contains(part, "<b>")) {
			t.Errorf("outside code: %q", part)
		}
	}
}

func TestMarkdownFitsInAComment(t *testing.T) {
	r := New("x")
	for range 500 {
		r.Add(Judge("x", "", slices.Repeat([]string{strings.Repeat("y", 400)}, 30)))
	}
	text := rendered(t, r.WriteMarkdown)
	contains(t, text, "500 failed", "and 19 more", "cut short")
	if len(text) > 65536 {
		t.Errorf("%d bytes", len(text))
	}
}

func TestUnclearIsNoPass(t *testing.T) {
	for _, r := range []*Report{New("no checks"), {Status: Pass, Checks: []Check{{Status: "odd"}}}} {
		contains(t, rendered(t, r.WriteMarkdown), "### ⚠️ UNCLEAR")
		contains(t, rendered(t, r.WriteJUnit), `tests="1" failures="0" errors="1"`, "<error ")
		contains(t, rendered(t, r.WriteBenchstat), "# UNCLEAR")
	}
}

func TestJUnitReadsBack(t *testing.T) {
	var got struct {
		Cases []struct {
			Name     string   `xml:"name,attr"`
			Failures []string `xml:"failure"`
			Errors   []string `xml:"error"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(rendered(t, sample(hostile).WriteJUnit)), &got); err != nil || len(got.Cases) != 3 {
		t.Fatal(got, err)
	}
	for i, want := range [][2]int{{0, 0}, {0, 1}, {1, 0}} {
		if c := got.Cases[i]; c.Name != Printable(hostile) || [2]int{len(c.Failures), len(c.Errors)} != want {
			t.Errorf("case %d: %+v", i, c)
		}
	}
}

func TestBenchstatReadsBack(t *testing.T) {
	for text, name := range map[string]string{"hot path": "Hot_path", hostile: oneField(hostile)} {
		var got []string
		for in := benchfmt.NewReader(strings.NewReader(rendered(t, sample(text).WriteBenchstat)), ""); in.Scan(); {
			result, ok := in.Result().(*benchfmt.Result)
			if !ok || result.Name.String() != name || len(result.Config) != 1 || result.GetConfig("data") != "synthetic" {
				t.Fatalf("%+v", in.Result())
			}
			for _, v := range result.Values {
				got = append(got, fmt.Sprint(v.Value, " ", strings.TrimPrefix(v.Unit, oneField(text))))
			}
		}
		if want := []string{"2 -sec", "5e+07 peak_RSS-B", "1 -sec", "3 -sec"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMarkdownShowsTheDetailsOfAPass(t *testing.T) {
	r := New("x")
	r.Add(Check{Name: "view", Status: Pass, Summary: "changed as expected", Details: []string{"+ amount=2"}})
	contains(t, rendered(t, r.WriteMarkdown), "+ amount=2")
}
