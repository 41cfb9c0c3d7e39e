package handlers

import (
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/tapes"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLargestTransfer(t *testing.T) {
	n, err := nest.Load(nest.Dir("testdata"))
	check(t, err)
	tape, err := tapes.Open("testdata/token.tape")
	check(t, err)
	defer tape.Close()

	world := indexer.NewWorld(tape.Replayer(), nil)
	dataset, err := indexer.Open(t.Context(), world, indexer.Options{Dir: t.TempDir(), Nest: n})
	check(t, err)
	defer dataset.Close()
	_, err = dataset.Backfill(t.Context(), indexer.Job{Settings: indexer.DefaultSettings().ForTape()})
	check(t, err)
	reader, err := dataset.Reader()
	check(t, err)

	largest := Largest{}
	for change, err := range reader.Changes(t.Context(), "", indexer.ChangeOptions{Tables: []string{"token__transfer"}}) {
		check(t, err)
		for _, row := range change.Rows {
			largest.OnTransfer(row)
		}
	}

	got := largest[common.HexToAddress("0x5fe5261e160813c84d9a24ecb98889c8c1feee69")]
	if got.String() != "3460885210421011413394" {
		t.Errorf("the largest transfer is %s", got)
	}
}
