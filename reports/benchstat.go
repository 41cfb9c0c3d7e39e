package reports

import (
	"bufio"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// WriteBenchstat renders the samples in Go's benchmark format: a line for each
// run, with a value for each metric in a unit such as "wall-sec" or "peak_RSS-B".
func (r *Report) WriteBenchstat(w io.Writer) error {
	out := bufio.NewWriter(w)

	// benchstat compares only results whose "key: value" lines agree. That is
	// right for synthetic data, but facts such as the build must be comments.
	fmt.Fprintf(out, "# %s %s\n", r.Verdict().Label(), Printable(r.heading()))
	for _, f := range r.Facts {
		fmt.Fprintf(out, "# %s: %s\n", Printable(f.Name), Printable(f.Value))
	}
	if r.Synthetic {
		fmt.Fprintln(out, "data: synthetic")
	}

	for _, b := range r.Benchmarks {
		runs := 0
		for _, m := range b.Metrics {
			runs = max(runs, len(m.Samples))
		}

		for run := range runs {
			if values := b.benchstatValues(run); values != "" {
				fmt.Fprintf(out, "Benchmark%s 1%s\n", benchstatName(b.Name), values)
			}
		}
	}
	return out.Flush()
}

// benchstatValues returns the part of a line that gives each metric of one run.
func (b Benchmark) benchstatValues(run int) string {
	var out strings.Builder
	for _, m := range b.Metrics {
		if run < len(m.Samples) && finite(m.Samples[run]) {
			unit := string(m.Unit)
			if m.Unit == Seconds {
				unit = "sec"
			}
			fmt.Fprintf(&out, " %s %s", strconv.FormatFloat(m.Samples[run], 'f', -1, 64), oneField(m.Name+"-"+unit))
		}
	}
	return out.String()
}

// benchstatName starts with a capital, as the format asks.
func benchstatName(name string) string {
	runes := []rune(oneField(name))
	if len(runes) > 0 {
		runes[0] = unicode.ToUpper(runes[0])
	}
	return string(runes)
}

func oneField(text string) string { return strings.Join(strings.Fields(Printable(text)), "_") }
