package nest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// DecodingVersion numbers the latest rules that turn chain data into rows.
//
// A dataset or a tape keeps the version that its rows were made by, and goes on
// by that version for good: one dataset never mixes rules, and a tape always
// replays to its digest. The version that is kept is that of the latest rule
// that can affect the nest, so a fix leaves the bytes of other nests alone.
const DecodingVersion = 2

// revision is a change of the rules that can give other rows for a nest of the
// same identity. A change that refuses a nest or alters its tables needs no entry.
type revision struct {
	version int
	affects func(*Nest) bool
	// reaches, if set, says which of such a nest's tables it can change.
	reaches func(*Nest, *rows.Schema) bool
	// change completes the sentence "Version 2 …".
	change string
}

var revisions = []revision{
	{version: 2, affects: (*Nest).HasDocuments, reaches: (*Nest).IsDerived, change: "finds the document of a reference that has spaces around it"},
	{version: 2, affects: repeatsFieldName, change: "writes a tuple as a JSON array if two of its fields have one name"},
}

// Decoding returns the version of the latest rule that can affect the nest's rows.
func (n *Nest) Decoding() int {
	version := 1
	for _, r := range revisions {
		if r.version <= n.rules && r.affects(n) {
			version = max(version, r.version)
		}
	}
	return version
}

// Stamp is what a dataset or a tape remembers of the nest that made its rows.
// The zero Stamp matches no nest.
type Stamp struct {
	Identity string
	Decoding int
}

// Stamp returns what the nest's datasets and tapes remember of it.
func (n *Nest) Stamp() Stamp { return Stamp{Identity: n.Identity(), Decoding: n.Decoding()} }

// LoadFor is Load for a nest whose rows may be stored already. It loads the nest
// by the latest rules that give it one of the stamps, which are tried in order,
// even if today's rules would refuse it. The nest's Notes then say how to mend
// the rows. If no stamp matches, the result is that of Load.
func LoadFor(files Files, stamps ...Stamp) (*Nest, error) {
	latest, latestErr := Load(files)
	for _, stamp := range stamps {
		if latestErr == nil && latest.Stamp() == stamp {
			break
		}

		for rules := DecodingVersion - 1; stamp.Decoding > 0 && rules >= stamp.Decoding; rules-- {
			older, err := load(files, rules)
			if err == nil && older.Stamp() == stamp {
				older.noteLaterRules()
				return older, nil
			}
		}
	}
	return latest, latestErr
}

// noteLaterRules tells the user if the latest rules would treat the nest otherwise than its own do.
func (n *Nest) noteLaterRules() {
	if n.rules == DecodingVersion {
		return
	}

	var changes []string
	latest, err := load(n.files, DecodingVersion)
	switch {
	case err != nil:
		changes = append(changes, fmt.Sprintf("refuses the nest (%s)", strings.ReplaceAll(err.Error(), "\n", "; ")))
	case latest.Identity() != n.Identity():
		changes = append(changes, "gives the nest other tables")
	}
	for _, r := range revisions {
		if r.version > n.rules && r.affects(n) {
			changes = append(changes, r.change)
		}
	}
	if len(changes) == 0 {
		return
	}

	n.Notes = append(n.Notes, fmt.Sprintf(
		"these rows are decoded by version %d of the rules, as they were first stored. Version %d %s. To mend them, backfill from an endpoint into a new data folder",
		n.rules, DecodingVersion, strings.Join(changes, ", and ")))
}

// repeatsFieldName reports whether some column holds a tuple with two fields of one name.
func repeatsFieldName(n *Nest) bool {
	var repeats func(abi.Param) bool
	repeats = func(p abi.Param) bool {
		t := p.Type.Innermost()
		return t.RepeatsFieldName() || slices.ContainsFunc(t.Fields, repeats)
	}

	for _, s := range n.Sources {
		for _, decoded := range slices.Concat(s.Events, s.Functions) {
			// Only the hash of an indexed tuple is stored.
			if slices.ContainsFunc(decoded.Inputs, func(p abi.Param) bool { return !p.Indexed && repeats(p) }) {
				return true
			}
		}
	}
	return false
}
