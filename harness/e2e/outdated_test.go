package e2e

import (
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

// outdatedArchive has five synthetic nests, each with the dataset and the tape
// that a mynah with version 1 of the decoding rules made. It may never be made again.
const outdatedArchive = "testdata/stored/outdated/decoding1.zip"

// contents sums up a dataset in what does not depend on how its files are compressed.
func contents(t *testing.T, data string) string {
	m := Must(segment.ReadManifest(vfs.Default, data))(t)
	return fmt.Sprintf("nest %s, decoding %d, digest %s", m.Nest, m.Decoding, m.Digest)
}

func TestRowsByOlderRulesOpenReplayAndSayHowToMend(t *testing.T) {
	t.Parallel()
	root := unpack(t, outdatedArchive)
	for name, c := range map[string]struct{ note, query, answer string }{
		"twins":     {"refuses the nest .*look the same on the chain", "SELECT count(*) FROM logs_raw", "\n0\n"},
		"tuple":     {"refuses the nest .*a tuple has no components", "SELECT count(*) FROM c__filled", "\n0\n"},
		"spaces":    {"finds the document of a reference that has spaces", "SELECT count(*) FROM documents", "\n1\n"},
		"repeats":   {"writes a tuple as a JSON array", "SELECT pair FROM c__paired", `""x"":""1"",""x"":""2""`},
		"untouched": {"", "SELECT n FROM c__counted", "\n3\n"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join(root, name)
			tape := dir + "/run.tape"
			stored := contents(t, dir+"/data")
			wantNote := func(output string) {
				t.Helper()
				if c.note != "" {
					expect(t, output, "version 1 of the rules.*Version 2 "+c.note+".*backfill from an endpoint into a new data folder")
				} else if strings.Contains(output, "of the rules") {
					t.Error(output)
				}
			}

			output := mynah(t, 0, "sql", "--dir", dir, "--format", "csv", c.query)
			expect(t, output, c.answer)
			wantNote(output)

			// The tape gives the same rows under the same stamp, with the nest that it carries and with the user's.
			for _, nestDir := range []string{t.TempDir(), dir} {
				replayed := t.TempDir()
				wantNote(mynah(t, 0, "backfill", "--dir", nestDir, "--data", replayed, "--replay", tape))
				if got := contents(t, replayed); got != stored {
					t.Errorf("the replay gave %s, not %s", got, stored)
				}
			}

			expect(t, mynah(t, 3, "audit", tape, "--allow-recorded"), "the rows give the digest on the tape")
		})
	}
}

// backfillAgain indexes a nest of the archive into a new folder, from an endpoint that has what its tape has.
func backfillAgain(t *testing.T, dir string, wantExit int) (data, output string) {
	tape := Must(tapes.Open(dir + "/run.tape"))(t)
	defer tape.Close()
	node := httptest.NewServer(tapes.Handler(tape.Replayer()))
	defer node.Close()

	data = t.TempDir()
	return data, mynah(t, wantExit, "backfill", "--dir", dir, "--data", data, "--to", "8", "--rpc", node.URL, "--ipfs", node.URL)
}

func TestANewDatasetGoesByTheLatestRules(t *testing.T) {
	t.Parallel()
	root := unpack(t, outdatedArchive)

	data, _ := backfillAgain(t, root+"/spaces", 0)
	expect(t, mynah(t, 0, "sql", "--dir", root+"/spaces", "--data", data, "--format", "csv", "SELECT count(*) FROM documents"), "^[^\n]*\n2\n$")
	expect(t, contents(t, data), "decoding 2")

	_, output := backfillAgain(t, root+"/twins", 2)
	expect(t, output, "select only one")

	data, _ = backfillAgain(t, root+"/untouched", 0)
	if got, stored := contents(t, data), contents(t, root+"/untouched/data"); got != stored {
		t.Errorf("the new dataset has %s, not %s", got, stored)
	}
}
