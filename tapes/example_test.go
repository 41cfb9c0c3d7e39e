package tapes_test

import (
	"context"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"

	"github.com/ethereum/go-ethereum"
	"github.com/ethereum/go-ethereum/ethclient"
	"github.com/ethereum/go-ethereum/rpc"

	"github.com/mynah-indexer/mynah/harness/sim"
	"github.com/mynah-indexer/mynah/tapes"
)

// A tape goes under go-ethereum's client as its HTTP transport.
func Example_ethclient() {
	ctx, dir := context.Background(), orPanic(os.MkdirTemp("", ""))
	defer os.RemoveAll(dir)
	countLogs := func(url string, transport http.RoundTripper, from, to int64) (int, error) {
		client := ethclient.NewClient(orPanic(rpc.DialOptions(ctx, url, rpc.WithHTTPClient(&http.Client{Transport: transport}))))
		defer client.Close()
		logs, err := client.FilterLogs(ctx, ethereum.FilterQuery{FromBlock: big.NewInt(from), ToBlock: big.NewInt(to)})
		return len(logs), err
	}

	node := httptest.NewServer(tapes.Handler(sim.Node{Chain: sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 20, Events: 100})}))
	recorder := orPanic(tapes.Append(filepath.Join(dir, "logs.tape")))
	panicOn(recorder.Begin(tapes.Begin{Command: "example"}, nil))
	fmt.Println("recorded:", orPanic(countLogs(node.URL, recorder.Transport(http.DefaultTransport), 1, 20)))
	panicOn(recorder.End(tapes.End{}))
	panicOn(recorder.Close())
	node.Close()

	// With the node gone, the tape answers any request that its facts cover.
	tape := orPanic(tapes.Open(filepath.Join(dir, "logs.tape")))
	defer tape.Close()
	fmt.Println("replayed in halves:", orPanic(countLogs(node.URL, tape.Replayer(), 1, 10))+orPanic(countLogs(node.URL, tape.Replayer(), 11, 20)))
	_, err := countLogs(node.URL, tape.Replayer(), 21, 30)
	fmt.Println("beyond the tape, an error:", err != nil)
	// Output:
	// recorded: 100
	// replayed in halves: 100
	// beyond the tape, an error: true
}

// An example has no test to fail, so it panics on an error.
func panicOn(err error) {
	if err != nil {
		panic(err)
	}
}

func orPanic[V any](value V, err error) V {
	panicOn(err)
	return value
}
