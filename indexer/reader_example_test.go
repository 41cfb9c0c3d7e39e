package indexer_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/tapes"
)

// exampleDataset replays a short tape of the synthetic chain into a temporary folder, which the caller removes.
func exampleDataset() (dir string, n *nest.Nest) {
	ctx := context.Background()
	n = orExit(nest.Load(nest.Dir("../examples/handlers/testdata")))
	tape := orExit(tapes.Open("../examples/handlers/testdata/token.tape"))
	defer tape.Close()

	dir = orExit(os.MkdirTemp("", "example-"))
	dataset := orExit(indexer.Open(ctx, indexer.NewWorld(tape.Replayer(), nil), indexer.Options{Dir: dir, Nest: n}))
	defer dataset.Close()

	orExit(dataset.Backfill(ctx, indexer.Job{Settings: indexer.DefaultSettings().ForTape()}))
	return dir, n
}

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleReader_Query() {
	dir, n := exampleDataset()
	defer os.RemoveAll(dir)
	reader := orExit(indexer.OpenReader(dir, n))
	defer reader.Close()

	holder := query.Param{Name: "holder", Value: "0x5fe5261e160813c84d9a24ecb98889c8c1feee69"}
	result := orExit(reader.Query(context.Background(), `SELECT sum(value) FROM token__transfer WHERE "to" = $holder`, holder))

	fmt.Println(result.Rows[0][0].Text, "as of block", result.Provenance.AsOf)
	// Output: 4338085210421011413394 as of block 20
}

// A consumer stops after a few blocks, and later goes on from its cursor.
func ExampleReader_Changes() {
	dir, n := exampleDataset()
	defer os.RemoveAll(dir)
	reader := orExit(indexer.OpenReader(dir, n))
	defer reader.Close()

	var cursor indexer.Cursor
	rowsInBlock := map[uint64]int{}
	consume := func(until uint64) {
		for change, err := range reader.Changes(context.Background(), cursor, indexer.ChangeOptions{}) {
			if err != nil {
				log.Print(err)
				return
			}

			switch change.Kind {
			case indexer.ChangeRows:
				rowsInBlock[change.Block] += len(change.Rows)
			case indexer.ChangeReorg:
				maps.DeleteFunc(rowsInBlock, func(block uint64, _ int) bool { return block >= change.Block })
			}

			// A real consumer stores the cursor in the same transaction as what it made of the change.
			cursor = change.Cursor
			if change.Block >= until {
				return
			}
		}
	}
	consume(10)
	consume(20)

	total := 0
	for _, count := range rowsInBlock {
		total += count
	}
	fmt.Println(total, "rows")
	// Output: 40 rows
}
