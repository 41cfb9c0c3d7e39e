package parity

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/mynah-indexer/mynah/indexer/segment"
)

func TestEachValueHasOneSpelling(t *testing.T) {
	t.Parallel()
	const refused = "refused"
	for k, spellings := range map[kind]map[string][]string{
		kindNumber: {
			"1500":       {"1500", "01500", "+1500.00", "1.5e3", "15000E-1", "0x5DC", "1 500", "1'500", "1500,0", "1,500.0", "1.500,0"},
			"-0.00015":   {"-1.5e-4", "−.00015", "-0,00015"},
			"0":          {"-0", "0.0", "0e9"},
			"1234567":    {"1,234,567", "1.234.567"},
			"1767323045": {"2026-01-02 03:04:05", "2026-01-02T04:04:05+01:00"},
			null:         {"", " NULL ", `\N`, "N/A"},
			"0x":         {"0x"},
			"twelve":     {"twelve"},
			refused:      {"1,500"},
		},
		kindHex:  {"0x0abc": {"0x0abc", "0X0ABC", `\x0aBc`, "0abc"}},
		kindBool: {"true": {"t", "TRUE", "1"}, "false": {"f", "0"}, "yes": {"yes"}},
		kindTime: {"86400.5": {"1970-01-02 00:00:00.5+00", "86400500e-3"}, refused: {"3/4/2026"}},
		kindJSON: {`{"a":["1","0xab"],"b":null}`: {`{"b": null, "a": [1.0, "0xAB"]}`}},
		kindText: {" NULL ": {" NULL "}, "": {""}}, //nolint:gocritic // The spaces are the point.
	} {
		for want, texts := range spellings {
			for _, text := range texts {
				got, err := normalize(k, text)
				if err != nil {
					got = refused
				}
				if got != want {
					t.Errorf("%q of kind %d gives %q, not %q", text, k, got, want)
				}
			}
		}
	}
}

func TestTheLastDigitOfAWideNumberIsMeasured(t *testing.T) {
	t.Parallel()
	apart, ok := measure("1000000000000000000000000000000", "999999999999999999999999999999")
	if !ok || apart != (distance{absolute: 1, relative: 1e-30}) {
		t.Errorf("the distance is %+v", apart)
	}
	if apart.within(Tolerance{}) || apart.within(Tolerance{Relative: 1e-31}) || !apart.within(Tolerance{Absolute: 1}) {
		t.Error("a tolerance is misjudged")
	}
}

func TestPartsCoverEveryBlockOnceWhateverTheCutsSay(t *testing.T) {
	t.Parallel()
	number := rapid.Uint64Range(0, 50)
	rapid.Check(t, func(t *rapid.T) {
		cuts := make([]segment.Cut, rapid.IntRange(0, 4).Draw(t, "cuts"))
		for i := range cuts {
			cuts[i].Range = segment.Range{From: number.Draw(t, "from"), To: number.Draw(t, "to"), Rows: number.Draw(t, "rows")}
		}
		blocks := blockRange{from: number.Draw(t, "first")}
		blocks.to = blocks.from + number.Draw(t, "more")

		next := blocks.from
		for _, part := range divide(blocks, cuts, rapid.IntRange(1, 4).Draw(t, "parts")) {
			if part.from != next || part.to < part.from {
				t.Fatalf("%v follows block %d", part, next-1)
			}
			next = part.to + 1
		}
		if next != blocks.to+1 {
			t.Fatalf("the parts end before block %d", next)
		}
	})
}
