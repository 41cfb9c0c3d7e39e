package verify_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/harness/testkit/fixture"
	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify"
)

const transfers = "token__transfer"

var chain = sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 70, Events: 1400})

// indexed is the synthetic chain's dataset and tape.
type indexed struct {
	nest    *nest.Nest
	dataset *segment.Dataset
	data    string
	tape    string
}

func index(t *testing.T, files nest.Bundle) indexed {
	n := Must(nest.Load(files))(t)
	data, tape := fixture.Backfill(t, fixture.Run{Nest: n, Node: sim.Node{Chain: chain}})
	return indexed{nest: n, dataset: Must(segment.Open(vfs.Default, data))(t), data: data, tape: tape}
}

func (x indexed) allRows(t *testing.T) *rows.Batch {
	all := rows.NewBatch(x.nest.Tables)
	all.From, all.To = x.dataset.FromBlock, x.dataset.SealedThrough
	for _, cut := range x.dataset.Cuts {
		all.AddFrom(Must(x.dataset.ReadCut(cut))(t), cut.From, cut.To)
	}
	return all
}

func transfersIn(batch *rows.Batch) *rows.Table {
	return batch.Tables[slices.IndexFunc(batch.Tables, func(t *rows.Table) bool { return t.Name == transfers })]
}

// seal stores rows as a new dataset, and returns its folder.
func seal(t *testing.T, n *nest.Nest, batch *rows.Batch) string {
	dir := t.TempDir()
	store := Must(segment.OpenStore(vfs.Default, dir, segment.Spec{Nest: n, From: &batch.From}))(t)
	w := Must(segment.NewWriter(store, env.NoJournal{}, n, false))(t)
	Check(t, errors.Join(w.Append(batch), w.Finish(true), store.Close()))
	return dir
}

func wantReport(t *testing.T, r *reports.Report, verdict reports.Status, parts ...string) {
	t.Helper()
	var text strings.Builder
	for _, check := range r.Checks {
		fmt.Fprintf(&text, "%s %s: %s\n%s\n", check.Status, check.Name, check.Summary, strings.Join(check.Details, "\n"))
	}
	if r.Verdict() != verdict || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text.String(), part) }) {
		t.Errorf("expected %s and %q, but the report is\n%s", verdict, parts, &text)
	}
}

func TestDatasetChecksEveryCut(t *testing.T) {
	t.Parallel()
	x := index(t, chain.Nest("seal_span = 10"))
	check := func() *reports.Report { return Must(verify.Dataset(vfs.Default, x.data))(t) }
	wantReport(t, check(), reports.Pass, "8 cuts with no gap", "8 files match their hashes", "recomputed from the rows")

	for _, s := range x.dataset.Tables[transfers] {
		path := x.dataset.Path(s)
		sound := ReadFile(t, path)
		spoilt := bytes.Clone(sound)
		spoilt[len(spoilt)/2] ^= 1
		Check(t, os.WriteFile(path, spoilt, 0o644))
		wantReport(t, check(), reports.Fail, fmt.Sprintf("(blocks %d to %d) does not match its hash", s.From, s.To))
		Check(t, os.WriteFile(path, sound, 0o644))
	}

	Check(t, os.Remove(x.data+"/segments/manifest.json"))
	wantReport(t, check(), reports.Fail, "holds 8 sealed files", "restore the manifest")
}

func TestDatasetFindsOtherRowsUnderMatchingFileHashes(t *testing.T) {
	t.Parallel()
	x := index(t, chain.Nest("seal_span = 10"))
	changed := x.allRows(t)
	table := transfersIn(changed)
	row, _ := table.Between(30, 39)
	table.Columns[table.Index("tx_index")].Words[row]++

	dir := seal(t, x.nest, changed)
	forged := Must(segment.Open(vfs.Default, dir))(t)
	forged.Cuts = x.dataset.Cuts
	forged.Digest = x.dataset.Digest
	Check(t, os.WriteFile(dir+"/segments/manifest.json", forged.Encode(), 0o644))
	wantReport(t, Must(verify.Dataset(vfs.Default, dir))(t), reports.Fail, "pass files", "the rows of blocks 30 to 39 are not those that were sealed")
}

func TestARuinedDatasetGetsAShortReportInBlockOrder(t *testing.T) {
	t.Parallel()
	x := index(t, chain.Nest("seal_span = 1"))
	Check(t, os.RemoveAll(x.data+"/segments/"+transfers))

	files := Must(verify.Dataset(vfs.Default, x.data))(t).Checks[1]
	problems := append([]string{files.Summary}, files.Details...)
	if len(problems) != 50 || !slices.IsSorted(problems) {
		t.Errorf("the problems are %q", problems)
	}
}

func TestDiffNamesTheFirstRowWhereverTheCutsFall(t *testing.T) {
	t.Parallel()
	x := index(t, chain.Nest("seal_span = 10"))
	otherCuts := Must(nest.Load(chain.Nest("seal_span = 33")))(t)
	diff := func(batch *rows.Batch) *reports.Report {
		sides := [2]verify.Side{{Name: "ours", Data: x.data}, {Name: "theirs", Data: seal(t, otherCuts, batch)}}
		return Must(verify.Diff(t.Context(), sides, nil))(t)
	}
	wantReport(t, diff(x.allRows(t).Slice(15, 44)), reports.Pass, "the same in blocks 15 to 44; the other blocks are on one side only")

	batch := x.allRows(t)
	table := transfersIn(batch)
	row := table.Len() / 2
	block := table.Blocks()[row]
	first, end := table.Between(block, block)
	table.Columns[table.Index("log_index")].Words[row] = 9999
	table.Columns[table.Index("tx_index")].Words[table.Len()-1]++
	wantReport(t, diff(batch), reports.Fail, fmt.Sprintf("block %d, row %d, column log_index: ours has", block, row-first), "theirs has 9999")

	batch = x.allRows(t)
	transfersIn(batch).Truncate(end - 1)
	wantReport(t, diff(batch), reports.Fail, fmt.Sprintf("block %d, row %d: ours has a row, theirs has none", block, end-1-first))

	later := rows.NewBatch(otherCuts.Tables)
	later.From, later.To = 100, 110
	wantReport(t, diff(later), reports.Unclear, "no block in common")
}

func TestSameBytesTellsOtherFilesFromOtherRows(t *testing.T) {
	t.Parallel()
	x := index(t, chain.Nest("seal_span = 10"))
	for settings, want := range map[string]string{
		"seal_span = 10": "8 files and the manifest are the same, byte for byte",
		"seal_span = 33": "manifest.json differs, though the rows are the same",
	} {
		dir := seal(t, Must(nest.Load(chain.Nest(settings)))(t), x.allRows(t))
		check := Must(verify.SameBytes(vfs.Default, x.dataset, Must(segment.Open(vfs.Default, dir))(t), "a", "b"))(t)
		if check.Summary != want || (check.Status == reports.Pass) != (settings == "seal_span = 10") {
			t.Errorf("%s: %+v", settings, check)
		}
	}
}

func TestTapeTellsWholeFromUnfinishedAndDamaged(t *testing.T) {
	t.Parallel()
	x := index(t, chain.Nest(""))
	whole := ReadFile(t, x.tape)
	wantReport(t, Must(verify.Tape(x.tape))(t), reports.Pass, "records match their hashes")

	Check(t, os.WriteFile(x.tape, whole[:len(whole)/2], 0o644))
	wantReport(t, Must(verify.Tape(x.tape))(t), reports.Unclear, "the tape is unfinished")

	whole[len(whole)/2] ^= 1
	Check(t, os.WriteFile(x.tape, whole, 0o644))
	wantReport(t, Must(verify.Tape(x.tape))(t), reports.Fail, "fail records")
}

func TestChecksFailABrokenViewThatNoCheckReads(t *testing.T) {
	t.Parallel()
	files := chain.Nest("")
	files["views/broken.sql"] = "CREATE VIEW broken AS SELECT nonsense FROM nowhere"
	files["checks/none_late.sql"] = "FROM token__transfer WHERE block_number > 70"
	x := index(t, files)

	r := Must(verify.Checks(t.Context(), verify.Subject{Data: x.data, Nest: x.nest, Limits: query.DefaultLimits()}, false))(t)
	wantReport(t, r, reports.Fail, "fail view broken: ", "nowhere", "pass check none_late")
}
