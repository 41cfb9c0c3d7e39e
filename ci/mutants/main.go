// Command mutants plants bugs in mynah, one at a time, and fails unless `mynah soak` catches each. Run it with `make mutants`.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"

	"github.com/mynah-indexer/mynah/ci/overlay"
	"github.com/mynah-indexer/mynah/reports"
)

type bug struct{ name, file, right, wrong string }

var bugs = []bug{
	{"a file is not synced before it is renamed", "indexer/disk/disk.go", "err = f.Sync()", "_ = f"},
	{"rows are committed before their tape is synced", "indexer/segment/commit.go", "journal.Sync(s.Next())", "error(nil)"},
	{"a cut depends on the window", "indexer/segment/cutter.go", "	next := batch.From\n", "	next := batch.From\n	c.rows = 0\n"},
	{"a resumed cut forgets its rows", "indexer/segment/writer.go", "uint64(tail.Len()), uint64(tail.Size())", "0, 0"},
	{"the search for children resumes one block late", "indexer/ingest/backfill.go", "b.result.From, to+1) })", "b.result.From, to+2) })"},
	{"a reorg retracts nothing from entities", "indexer/ingest/dataset.go", "d.entities.Apply(batch, batch.From, batch.To, -1)", "error(nil)"},
	{"a reorg keeps the children of orphans", "indexer/ingest/follow.go", "children.Forget(from)", "_ = children"},
	{"a new block's parent is not checked", "indexer/ingest/fork.go", "known == first.Parent || !ok", "known == first.Parent || ok || !ok"},
	{"a document is not checked against its CID", "indexer/ipfs/encode.go", "func matches(root cid.Cid, content []byte) bool {\n", "func matches(root cid.Cid, content []byte) bool {\n	if len(content) > 0 {\nreturn true\n}\n"},
	{"a lagging node is believed", "indexer/rpc/logsanswer.go", "head.value.head < needed {", "needed == 0 {"},
	{"an empty list of logs is believed at once", "indexer/rpc/logsanswer.go", "len(logs) == 0 && q.emptyFrom == nil", "false"},
	{"removed logs are kept", "indexer/rpc/parselogs.go", "removed = s.bool()", "s.bool()"},
	{"a disbelieved answer stays a fact on the tape", "indexer/rpc/exchange.go", "x.failure != nil && x.sawResult", "false"},
}

func main() {
	seeds := flag.String("seeds", "3000", "the most seeds to spend on one bug")
	only := flag.String("only", "", "plant only the bugs whose names have this text")
	flag.Parse()
	var failures []error
	for _, b := range bugs {
		if !strings.Contains(b.name, *only) {
			continue
		}
		if caught, err := b.plant(*seeds); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", b.name, err))
		} else {
			fmt.Printf("%s: caught by %.160s\n", b.name, caught)
		}
	}
	if err := errors.Join(failures...); err != nil {
		log.Fatal(err)
	}
}

func (b bug) plant(seeds string) (caught string, err error) {
	dir, err := os.MkdirTemp("", "mutant-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	binary, err := overlay.Build(dir, b.file, b.right, b.wrong)
	if err != nil {
		return "", err
	}
	out, _ := exec.Command(binary, "soak", "--json", "--seeds", seeds).Output() // the report tells
	var r reports.Report
	if json.Unmarshal(out, &r) != nil || r.Status != reports.Fail {
		return "", fmt.Errorf("the campaign did not catch it: %.200s", out)
	}
	return r.Checks[0].Name + ": " + r.Checks[0].Summary, nil
}
