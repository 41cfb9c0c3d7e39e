package rpc

import (
	"bytes"
	"encoding/json"
	"math/big"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/core/types"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// readAnswer parses a result as the client does, and reports whether it was accepted.
func readAnswer[T any](result string, parse func(*scanner) T) (value T, accepted bool) {
	x := exchange[T]{calls: []call{{method: "m"}}, parse: parse}
	s := scanner{body: newBody(strings.NewReader(`{"id":1,"result":`+result+`}`), 1<<20), target: 1 << 20}
	defer s.free()
	s.readRest()
	if x.failure = x.read(&s, &http.Response{StatusCode: http.StatusOK}, 1); x.firstFailure() != nil {
		return value, false
	}
	return x.replies[0].value, true
}

var keyText = regexp.MustCompile(`"([^"]*)"\s*:`)

// plainlyKeyed is false where encoding/json alone would match a key: in another case, through an escape, or for the second time.
func plainlyKeyed(object string, known string) bool {
	var seen []string
	for _, m := range keyText.FindAllStringSubmatch(object, -1) {
		if slices.Contains(seen, m[1]) || slices.ContainsFunc(strings.Fields(known), func(key string) bool { return strings.EqualFold(key, m[1]) && key != m[1] }) {
			return false
		}
		seen = append(seen, m[1])
	}
	return !strings.Contains(object, `\`)
}

var hash = `"0x` + strings.Repeat("a1", 32) + `"`

func FuzzLog(f *testing.F) {
	const keys = "address topics data blockNumber blockHash blockTimestamp transactionHash transactionIndex logIndex removed"
	f.Add(`{"address":` + hash[:43] + `","topics":[` + hash + `],"data":"0x01","blockNumber":"0x10","blockHash":` + hash + `,"blockTimestamp":"0x5","transactionHash":` + hash + `,"transactionIndex":"0x2","logIndex":"0x3","removed":false}`)
	f.Fuzz(func(t *testing.T, log string) {
		ours, accepted := readAnswer("["+log+","+log+"]", func(s *scanner) []evm.Log { return s.logs(nil) })
		var theirs types.Log
		var members map[string]any
		if json.Unmarshal([]byte(log), &theirs) != nil || json.Unmarshal([]byte(log), &members) != nil || !plainlyKeyed(log, keys) {
			return
		}
		// Unlike go-ethereum, the client insists on knowing where a log is.
		placed := members["blockNumber"] != nil && members["logIndex"] != nil && theirs.BlockHash != evm.Hash{} && len(theirs.Topics) <= 4
		if placed && !accepted || accepted && len(ours) != map[bool]int{false: 2}[theirs.Removed] {
			t.Fatalf("accepted %t, %d logs", accepted, len(ours))
		}
		for _, l := range ours {
			if l.Address != theirs.Address || !slices.Equal(l.Topics[:l.NumTopics], theirs.Topics) || !bytes.Equal(l.Data, theirs.Data) || l.Block != theirs.BlockNumber ||
				l.BlockHash != theirs.BlockHash || l.Time != theirs.BlockTimestamp || l.TxHash != theirs.TxHash || l.TxIndex != uint64(theirs.TxIndex) || l.Index != uint64(theirs.Index) {
				t.Fatalf("%+v, not %+v", l, theirs)
			}
		}
	})
}

func FuzzBlock(f *testing.F) {
	const keys = "number timestamp parentHash miner gasUsed gasLimit baseFeePerGas"
	header, _ := json.Marshal(&types.Header{Number: big.NewInt(7), Difficulty: big.NewInt(0), Time: 9, GasLimit: 30, BaseFee: big.NewInt(5)})
	f.Add(string(header))
	f.Add(`{"number":1,"timestamp":"0x1","hash":` + hash + `,"transactions":[{"hash":` + hash + `,"to":"","input":"0x00","value":"0x1"}]}`)
	f.Add(`{"transactionHash":` + hash + `,"status":"0x1","logs":[]}`)
	f.Fuzz(func(t *testing.T, text string) {
		readAnswer(text, (*scanner).fullBlock)
		readAnswer(text, func(s *scanner) evm.Receipt { return s.receipt(true) })
		readAnswer("["+text+"]", (*scanner).receiptLogs)
		ours, accepted := readAnswer(text, (*scanner).block)
		var theirs types.Header
		if !accepted || json.Unmarshal([]byte(text), &theirs) != nil || !plainlyKeyed(text, keys) {
			return
		}
		if ours.Number != theirs.Number.Uint64() || ours.Time != theirs.Time || ours.Parent != theirs.ParentHash || *ours.GasLimit != theirs.GasLimit || *ours.GasUsed != theirs.GasUsed ||
			ours.Miner != nil && *ours.Miner != theirs.Coinbase || (ours.BaseFee == nil) != (theirs.BaseFee == nil) || ours.BaseFee != nil && new(big.Int).SetBytes(ours.BaseFee[:]).Cmp(theirs.BaseFee) != 0 {
			t.Fatalf("%+v, not %+v", ours, theirs)
		}
	})
}
