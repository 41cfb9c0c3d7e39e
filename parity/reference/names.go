package reference

import (
	"slices"
	"strings"
)

var (
	blockColumns       = []string{"block_number", "block_hash", "block_timestamp"}
	transactionColumns = slices.Concat(blockColumns, []string{"tx_hash", "tx_index"})
	frameColumns       = slices.Concat(transactionColumns, []string{"trace_address"})
	logColumns         = slices.Concat(transactionColumns, []string{"log_index"})
)

func snake(name string) string {
	var out strings.Builder
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			if i > 0 {
				out.WriteByte('_')
			}
			c += 'a' - 'A'
		}
		out.WriteRune(c)
	}
	return out.String()
}

type wantedName struct {
	name string
	wide bool
}

// freeNames gives each wanted name a column that collides with no other, letter case aside.
func freeNames(fixed []string, wanted []wantedName) []string {
	taken := map[string]bool{}
	for _, name := range fixed {
		taken[name] = true
	}

	// SQL adds three columns beside each wide integer.
	reserveCompanions := func(name string, wide bool) {
		if !wide {
			return
		}
		for _, suffix := range []string{"_big", "_dec", "_overflow"} {
			taken[strings.ToLower(name)+suffix] = true
		}
	}
	reserveCompanions("call_value", taken["call_value"])
	for _, w := range wanted {
		reserveCompanions(w.name, w.wide)
	}

	names := make([]string, len(wanted))
	for i, w := range wanted {
		name := w.name
		for taken[strings.ToLower(name)] {
			name += "_arg"
		}
		taken[strings.ToLower(name)] = true
		reserveCompanions(name, w.wide)
		names[i] = name
	}
	return names
}
