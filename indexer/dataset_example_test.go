package indexer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

func ExampleDataset_Backfill() {
	ctx := context.Background()
	n := orExit(nest.Load(nest.Dir("../examples/handlers/testdata")))
	tape := orExit(tapes.Open("../examples/handlers/testdata/token.tape"))
	defer tape.Close()
	dir := orExit(os.MkdirTemp("", "example-"))
	defer os.RemoveAll(dir)

	world := indexer.NewWorld(tape.Replayer(), nil)
	dataset := orExit(indexer.Open(ctx, world, indexer.Options{Dir: dir, Nest: n}))
	defer dataset.Close()

	// Each backfill goes on from where the last one ended.
	job := indexer.Job{Settings: indexer.DefaultSettings().ForTape()}
	for _, last := range []uint64{10, 20} {
		job.To = &last
		result := orExit(dataset.Backfill(ctx, job))
		fmt.Println("fetched blocks", result.From, "to", result.To)
	}
	// Output:
	// fetched blocks 1 to 10
	// fetched blocks 11 to 20
}

func ExampleDataset_Follow() {
	// A real program would use http.DefaultTransport. This node's head is block 30, and the last 5 blocks can change.
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 100, Events: 100})
	world := indexer.NewWorld(sim.NewLive(chain, 30, 5), nil)
	n := orExit(nest.Load(chain.Nest("")))
	dir := orExit(os.MkdirTemp("", "example-"))
	defer os.RemoveAll(dir)

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dataset := orExit(indexer.Open(ctx, world, indexer.Options{Dir: dir, Nest: n}))
	defer dataset.Close()

	watch := indexer.Watch{Settings: indexer.DefaultSettings()}
	watch.Endpoints = []string{"http://node"}
	watch.Status = func(status indexer.Status) {
		if status.Next > status.Head && ctx.Err() == nil {
			fmt.Println("at the head, block", status.Head)
			stop()
		}
	}

	if err := dataset.Follow(ctx, watch); !errors.Is(err, context.Canceled) {
		log.Print(err)
	}
	// Output: at the head, block 30
}
