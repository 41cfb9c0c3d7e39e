package nest_test

import (
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

const documents = "[[ipfs]]\nname = 'd'\non = 'c__e'\ncid_column = 'uri'\n"

func TestTheVersionIsThatOfTheLatestRuleThatCanAffectTheNest(t *testing.T) {
	t.Parallel()
	const repeats = "event R((bool a, (bool b, bool b)[] c) p)"
	for _, c := range []struct {
		files nest.Bundle
		want  int
	}{
		{withABI("", "event E(string uri)"), 1},
		{withABI(documents, "event E(string uri)"), 2},
		{withABI("", repeats), 2},
		{withABI("events = ['Transfer']", transfer, repeats), 1},
		{withABI("", "event R((bool a, bool a) indexed p)"), 1},
		{withABI("", "event R((bool a, bool a, bool) p)"), 1},
	} {
		if got := Must(nest.Load(c.files))(t).Decoding(); got != c.want {
			t.Errorf("version %d for %v", got, c.files)
		}
	}
}

func TestStoredRowsChooseTheRules(t *testing.T) {
	t.Parallel()
	files := withABI(documents, "event E(string uri)")
	latest := Must(nest.Load(files))(t).Stamp()
	older := nest.Stamp{Identity: latest.Identity, Decoding: 1}
	foreign := nest.Stamp{Identity: "another nest's", Decoding: 1}

	for _, c := range []struct {
		stamps []nest.Stamp
		want   nest.Stamp
	}{
		{nil, latest},
		{[]nest.Stamp{foreign}, latest},
		{[]nest.Stamp{latest, older}, latest},
		{[]nest.Stamp{{}, foreign, older}, older},
	} {
		n := Must(nest.LoadFor(files, c.stamps...))(t)
		if n.Stamp() != c.want || (len(n.Notes) > 0) != (c.want == older) {
			t.Errorf("for %v: %v, with the notes %q", c.stamps, n.Stamp(), n.Notes)
		}
	}

	// Workers and the reference know only the bundle.
	bundle := Must(Must(nest.LoadFor(files, older))(t).Bundle())(t)
	again := Must(nest.Load(bundle))(t)
	wantNote(t, again, "Version 2 finds the document of a reference that has spaces around it. To mend them")
	if again.Stamp() != older {
		t.Error(bundle["nest.toml"])
	}
}
