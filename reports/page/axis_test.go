package page

import (
	"strings"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/reports"
)

func TestAxesAreLabelledAtRoundValues(t *testing.T) {
	t.Parallel()
	newYear := float64(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).Unix())
	for want, a := range map[string]axis{
		"0 MB|50 MB|100 MB":                               valueAxis([]float64{0, 100e6}, reports.Bytes),
		"1×|1.01×|1.02×":                                  valueAxis([]float64{1, 1.02}, ratio),
		"19,000,000|19,000,050|19,000,100":                valueAxis([]float64{19_000_000, 19_000_100}, reports.Count),
		"00:00 Jan 1|03:00 Jan 1|06:00 Jan 1|09:00 Jan 1": timeAxis([]float64{newYear, newYear + 10*3600}),
	} {
		var labels []string
		for _, tick := range a.Ticks {
			labels = append(labels, strings.ReplaceAll(tick.Label, "\n", " "))
		}
		if got := strings.Join(labels, "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEveryTickIsOnItsAxisAndHasItsOwnLabel(t *testing.T) {
	t.Parallel()
	for size := 1e-20; size < 1e80; size *= 7.3 {
		for _, width := range []float64{0, 1e-9, 1e-4, 0.3, 5} {
			values := []float64{size, size * (1 + width)}
			for _, a := range []axis{valueAxis(values, reports.Bytes), timeAxis(values)} {
				if len(a.Ticks) == 0 {
					t.Errorf("%v has no tick", values)
				}
				for i, tick := range a.Ticks {
					if tick.At < -0.01 || tick.At > 1.01 || (i > 0 && tick.Label == a.Ticks[i-1].Label) {
						t.Errorf("%v has the ticks %v", values, a.Ticks)
					}
				}
			}
		}
	}
}
