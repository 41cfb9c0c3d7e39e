package figures

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/parity/reference"
)

const (
	oracle           = "0x5b4293b4c0f36cb5d4448950830bc777759b6c4f"
	submitQoSPayload = "0x53b73447"
	wordBytes        = 32
)

type posting struct {
	Topic     string `json:"topic"`
	CID       string `json:"hash"`
	BucketEnd int64  `json:"timestamp"`
}

// postingsIn returns a block's successful postings by the publishers, in order.
func postingsIn(source reference.Source, number uint64, publishers []string) ([]posting, error) {
	block, err := call[struct {
		Transactions []struct{ Hash, From, To, Input string }
	}](source, "eth_getBlockByNumber", fmt.Sprintf("%#x", number), true)
	if err != nil {
		return nil, err
	}
	var postings []posting
	for _, tx := range block.Transactions {
		isSender := func(publisher string) bool { return strings.EqualFold(publisher, tx.From) }
		if !strings.EqualFold(tx.To, oracle) || !slices.ContainsFunc(publishers, isSender) {
			continue
		}
		p, ok := decodePosting(tx.Input)
		if !ok {
			continue
		}
		receipt, err := call[struct{ Status string }](source, "eth_getTransactionReceipt", tx.Hash)
		if err != nil {
			return nil, err
		}
		if receipt.Status == "0x1" {
			postings = append(postings, p)
		}
	}
	return postings, nil
}

// call refuses a null answer, which would otherwise pass for an empty block or a revert.
func call[T any](source reference.Source, method string, params ...any) (*T, error) {
	raw, err := source.Call(method, params...)
	var answer *T
	if err == nil {
		err = json.Unmarshal(raw, &answer)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", method, err)
	}
	if answer == nil {
		return nil, fmt.Errorf("%s: nothing is known of %v", method, params[0])
	}
	return answer, nil
}

func decodePosting(input string) (p posting, ok bool) {
	digits, ok := strings.CutPrefix(strings.ToLower(input), submitQoSPayload)
	arguments, err := hex.DecodeString(digits)
	if !ok || err != nil {
		return p, false
	}
	offset, ok := sizeAt(arguments, 0)
	if !ok {
		return p, false
	}
	length, ok := sizeAt(arguments, offset)
	start := offset + wordBytes
	if !ok || start+length > len(arguments) {
		return p, false
	}
	err = json.Unmarshal(arguments[start:start+length], &p)
	return p, err == nil && p.CID != "" && p.BucketEnd != 0
}

// sizeAt reads an ABI word that holds an offset or a length within data.
func sizeAt(data []byte, at int) (size int, ok bool) {
	if at+wordBytes > len(data) {
		return 0, false
	}
	word := new(big.Int).SetBytes(data[at : at+wordBytes])
	return int(word.Int64()), word.IsInt64() && word.Int64() <= int64(len(data))
}
