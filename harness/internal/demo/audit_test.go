package demo

import (
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim/forge"
)

func TestTheForgeryFindsItsLogHoweverTheNumbersAreWritten(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		block, index any
		forged       bool
	}{
		{block: "0x12c", index: "0x0", forged: true},
		{block: "0x0000000000000000012C", index: "0x00000000000000000000", forged: true},
		{block: "0x12c", index: "0x1"},
		{block: "0x12d", index: "0x0"},
		{block: "0x12c"},
	} {
		log := changeOneAmount(forge.Object{"blockNumber": test.block, "logIndex": test.index, "data": "0x"})[0]
		if forged := log["data"] != "0x"; forged != test.forged {
			t.Errorf("block %v, log %v: forged is %t", test.block, test.index, forged)
		}
	}
}
