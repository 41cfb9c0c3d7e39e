package nest

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// facts collects the lines that an identity is the hash of. Stored datasets and
// tapes carry identities, so the wording of a fact can never change.
type facts struct {
	lines []string
}

func (f *facts) add(parts ...any) { f.lines = append(f.lines, fmt.Sprintln(parts...)) }

// Identity hashes the settings that decide rows and cuts. Spelling, order,
// endpoints, finality, fetch hints and unused parts of an ABI do not count.
func (n *Nest) Identity() string {
	if n.known.of == n && n.known.seal == n.Seal {
		return n.known.get()
	}
	return n.computeIdentity()
}

// knownIdentity spares a nest of thousands of tables from being hashed again.
// It holds only for the nest as it was loaded, and not for a copy that may have been changed.
type knownIdentity struct {
	of   *Nest
	seal Seal
	get  func() string
}

func (n *Nest) computeIdentity() string {
	var f facts
	f.add("chain", n.ChainID, "seal", n.Seal.Span, n.Seal.Rows, n.Seal.Bytes)
	n.addRowFacts(&f)
	return f.hash()
}

func (n *Nest) addRowFacts(f *facts) {
	for _, table := range n.Tables {
		f.addColumns(table)
	}
	for _, k := range kinds {
		if k.identify != nil {
			k.identify(n, f)
		}
	}
}

func (f *facts) addColumns(table *rows.Schema) {
	for i, column := range table.Fields {
		f.add("column", table.Name, i, column.Name, column.Type, column.Nullable)
	}
}

func (f *facts) hash() string {
	slices.Sort(f.lines)
	text := strings.Join(slices.Compact(f.lines), "")
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// layout spells out what a signature leaves out but rows depend on: names, and what is indexed.
func layout(params []abi.Param) string {
	parts := make([]string, len(params))
	for i, p := range params {
		parts[i] = fmt.Sprintf("%s/%t(%s)", p.Name, p.Indexed, layout(p.Type.Innermost().Fields))
	}
	return strings.Join(parts, ",")
}
