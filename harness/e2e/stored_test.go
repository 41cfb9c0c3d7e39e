package e2e

import (
	"archive/zip"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

// Each archive in testdata/stored is what one set of format versions wrote from the synthetic chain. None may ever be made again.
var addStored = flag.Bool("add-stored", false, "add an archive for the current format versions")

var currentArchive = fmt.Sprintf("testdata/stored/tape%d-dataset%d-hot%d-decoding%d.zip", tapes.Format, segment.Format, hot.Format, nest.DecodingVersion)

// storedFacts is what an archive must give, in words that no format decides.
const storedFacts = `SELECT (SELECT as_of_block || ' ' || sealed_through FROM _dataset), (SELECT count(*) || ' ' || sum(value_big) || ' ' || max(block_hash) FROM token__transfer),
	(SELECT count(*) FROM readings), (SELECT count(*) FROM pair__swap), (SELECT count(*) FROM transactions), (SELECT count(*) || ' ' || max(balance) FROM e0)`

func writeArchive(t *testing.T) {
	chain, dir := sim.New(sim.Config{Seed: 11, Workload: sim.Everything, Blocks: 24, Events: 50, Pairs: 3}), t.TempDir()
	Check(t, withEntities(chain.Nest("seal_span = 16"), 1000, balances).WriteTo(dir))
	node := sim.NewLive(chain, 22, 4)
	f := follower(Must(nest.Load(nest.Dir(dir)))(t), node)
	f.FS, f.Data, f.Tapes.Dir = vfs.Default, dir+"/data", dir+"/tapes"
	for range 2 {
		Must(follow(f, func(n int) bool {
			if n == 0 {
				node.Reorg(2, 3)
			}
			return n == 0
		}))(t)
	}
	proving := liveRun(f.Nest, node)
	proving.Settings.Prove = true
	Must(record(t, background, proving, dir+"/proven.tape"))(t)
	Check(t, os.WriteFile(dir+"/facts.csv", []byte(mynah(t, 0, "sql", "--dir", dir, "--format", "csv", storedFacts)), 0o644))
	Check(t, os.WriteFile(dir+"/trust", []byte(node.Node().Hash(node.Node().Tip.Final).Hex()), 0o644))
	file := Must(os.OpenFile(currentArchive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))(t)
	archive := zip.NewWriter(file)
	Check(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
}

func unpack(t *testing.T, path string) string {
	archive, dir := Must(zip.OpenReader(path))(t), t.TempDir()
	defer archive.Close()
	Check(t, os.CopyFS(dir, archive))
	return dir
}

func TestWhatEveryFormatStoredStillOpens(t *testing.T) {
	t.Parallel()
	if *addStored {
		writeArchive(t)
	}
	Must(os.Stat(currentArchive))(t)
	for _, path := range Must(filepath.Glob("testdata/stored/*.zip"))(t) {
		dir := unpack(t, path)
		before, facts := hashes(t, vfs.Default, dir+"/data"), string(ReadFile(t, dir+"/facts.csv"))
		if got := mynah(t, 0, "sql", "--dir", dir, "--format", "csv", storedFacts); !strings.HasPrefix(got, facts) {
			t.Errorf("%s: %s, not %s", path, got, facts)
		}
		expect(t, facts, "\n24 15,")
		mynah(t, 0, "verify", "dataset", "--dir", dir)
		mynah(t, 0, "verify", "entities", "--dir", dir)
		mynah(t, 0, "audit", dir+"/proven.tape", "--trust", string(ReadFile(t, dir+"/trust")), "--allow-recorded")
		for _, tape := range []string{dir + "/proven.tape", dir + "/tapes"} {
			replayed := t.TempDir()
			mynah(t, 0, "tape", "verify", tape)
			mynah(t, 0, "backfill", "--dir", replayed, "--replay", tape)
			mynah(t, 0, "verify", "diff", dir+"/data", replayed+"/data")
		}
		// A backfill takes over the hot store's final rows, and seals them.
		tape := Must(tapes.Open(dir + "/proven.tape"))(t)
		node := httptest.NewServer(tapes.Handler(tape.Replayer()))
		expect(t, mynah(t, 0, "backfill", "--dir", dir, "--rpc", node.URL, "--ipfs", node.URL), "0 of them new.*digest "+tape.Latest().End.Digest)
		if node.Close(); len(hashes(t, vfs.Default, dir+"/data")) <= len(before) {
			t.Error("nothing was sealed")
		}
		Check(t, tape.Close())
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	t.Parallel()
	const refusal = "has format 99.*upgrade mynah"
	dir := unpack(t, currentArchive)
	tape := ReadFile(t, dir+"/proven.tape")
	binary.LittleEndian.PutUint32(tape[12:], 99)
	binary.LittleEndian.PutUint32(tape[96:], crc32.ChecksumIEEE(tape[:96]))
	Check(t, os.WriteFile(dir+"/proven.tape", tape, 0o644))
	expect(t, mynah(t, 2, "backfill", "--replay", dir+"/proven.tape", "--data", t.TempDir()), "format 99.*upgrade mynah")

	db := Must(pebble.Open(dir+"/data/hot", nil))(t)
	Check(t, errors.Join(db.Set([]byte("state"), []byte(`{"format":99}`), pebble.Sync), db.Close()))
	expect(t, mynah(t, 2, "sql", "--dir", dir, "SELECT 1"), refusal)
	_, err := live.Backfill(background, live.Options{Nest: Must(nest.Load(nest.Dir(dir)))(t), Data: dir + "/data"})
	WantError(t, err, "upgrade mynah")

	rewrite(t, dir+"/data/segments/manifest.json", fmt.Sprint(`"format": `, segment.Format), `"format": 99`)
	expect(t, mynah(t, 2, "verify", "dataset", "--dir", dir), refusal)
}
