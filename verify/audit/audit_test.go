package audit_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/audit"
)

const lastBlock = 10

func tokenChain(seed uint64) *sim.Chain {
	return sim.New(sim.Config{Seed: seed, Workload: sim.ERC20, Blocks: lastBlock, Events: 30})
}

func record(t *testing.T, chain *sim.Chain, prove bool) (data, tape string) {
	return fixture.Backfill(t, fixture.Run{Nest: Must(nest.Load(chain.Nest("")))(t), Node: sim.Node{Chain: chain}, Prove: prove})
}

func TestEachVerdictComesFromItsCheck(t *testing.T) {
	t.Parallel()
	chain := tokenChain(1)
	trusted := new(chain.Hash(lastBlock))
	data, proven := record(t, chain, true)
	_, plain := record(t, chain, false)
	otherData, _ := record(t, tokenChain(2), false)

	damaged := filepath.Join(t.TempDir(), "damaged.tape")
	contents := ReadFile(t, proven)
	contents[len(contents)/2] ^= 1
	Check(t, os.WriteFile(damaged, contents, 0o644))

	cases := []struct {
		name    string
		tape    string
		options audit.Options
		want    reports.Status
		check   string
	}{
		{name: "all is well", tape: proven, options: audit.Options{Trust: trusted, Data: data}, want: reports.Pass, check: "published dataset"},
		{name: "no hash", tape: proven, want: reports.Unclear, check: "trusted hash"},
		{name: "another hash", tape: proven, options: audit.Options{Trust: &evm.Hash{1}}, want: reports.Fail, check: "trusted hash"},
		{name: "no evidence", tape: plain, options: audit.Options{Trust: trusted}, want: reports.Unclear, check: "columns"},
		{name: "none is asked for", tape: plain, options: audit.Options{Trust: trusted, AllowRecorded: true}, want: reports.Pass, check: "columns"},
		{name: "another dataset", tape: proven, options: audit.Options{Trust: trusted, Data: otherData}, want: reports.Fail, check: "published dataset"},
		{name: "damage", tape: damaged, options: audit.Options{Trust: trusted}, want: reports.Fail, check: "tape"},
	}

	for _, c := range cases {
		c.options.Scratch = t.TempDir()
		report := Must(audit.File(t.Context(), c.tape, c.options))(t).Report

		decides := func(check reports.Check) bool { return check.Name == c.check && check.Status == c.want }
		if report.Status != c.want || !slices.ContainsFunc(report.Checks, decides) {
			t.Errorf("%s: %s, from %+v", c.name, report.Status, report.Checks)
		}
	}
}

func TestUnpackWritesOnlyTheNest(t *testing.T) {
	t.Parallel()
	files := tokenChain(1).Nest(`rpc_urls = ["http://theirs"]`)
	original := Must(nest.Load(files))(t)
	files["views/big.sql"] = "SELECT 1"
	files[nest.ParityFile] = "[[references]]\nname = \"theirs\"\ncommand = [\"true\"]\n"
	files["../outside.sql"] = "SELECT 2"
	files["Makefile"] = "all:"

	path := filepath.Join(t.TempDir(), "theirs.tape")
	recorder := Must(tapes.Append(path))(t)
	Check(t, recorder.Begin(tapes.Begin{Nest: original.Identity(), Decoding: original.Decoding()}, files))
	Check(t, recorder.Close())
	tape := Must(tapes.Open(path))(t)
	defer tape.Close()

	parent := t.TempDir()
	dir := filepath.Join(parent, "nest")
	Must(audit.Unpack(tape, dir))(t)

	var written []string
	Check(t, filepath.WalkDir(parent, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			written = append(written, strings.TrimPrefix(path, dir+"/"))
		}
		return err
	}))
	if !slices.Equal(written, []string{"abis/token.json", "nest.toml", "views/big.sql"}) {
		t.Errorf("it wrote %v", written)
	}

	hasEndpoint := strings.Contains(string(ReadFile(t, filepath.Join(dir, "nest.toml"))), "theirs")
	if hasEndpoint || Must(nest.Load(nest.Dir(dir)))(t).Identity() != original.Identity() {
		t.Error("the nest is not the tape's, without its endpoints")
	}
	if _, err := audit.Unpack(tape, dir); !errors.Is(err, nest.ErrExists) {
		t.Errorf("a second time: %v", err)
	}
}
