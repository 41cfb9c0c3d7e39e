package tapes

import (
	"bytes"
	"cmp"
	"io"
	"net/http"

	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/tapes/revert"
)

// AnswerKind is what an answer establishes.
type AnswerKind string

const (
	// Logs is the logs that match the call's filter in the blocks First to Last, or in block Hash.
	Logs AnswerKind = "logs"
	// Block is block First, and Receipts its receipts.
	Block    AnswerKind = "block"
	Receipts AnswerKind = "receipts"
	// Head says that the chain had reached block First.
	Head AnswerKind = "head"
	// Value is any other result, and Revert a call's failure that is the contract's own.
	Value  AnswerKind = "value"
	Revert AnswerKind = "revert"
	// Body is the whole answer to a request that is not JSON-RPC, such as a gateway's.
	Body AnswerKind = "body"
	// Failed is any other error, or a null. It is no fact.
	Failed AnswerKind = "failed"
)

// Answer locates the answer to one call in an exchange's body.
type Answer struct {
	// Call is the call's position in the request.
	Call int        `json:"call"`
	Kind AnswerKind `json:"kind"`
	// Start and End are the offsets of the result or, if IsError, of the error.
	Start   int  `json:"start"`
	End     int  `json:"end"`
	IsError bool `json:"is_error,omitempty"`

	// Key identifies the question. Pinned says that it is about blocks First to Last.
	Key    string `json:"key"`
	Pinned bool   `json:"pinned,omitempty"`
	First  uint64 `json:"first,omitempty"`
	Last   uint64 `json:"last,omitempty"`
	// Alias is the key of the call itself, where that named the block by tag or hash.
	Alias string `json:"alias,omitempty"`
	// Hash and Parent place a block on its fork.
	Hash   string `json:"hash,omitempty"`
	Parent string `json:"parent,omitempty"`
}

// indexAnswers finds the answers in a whole and well-formed JSON-RPC exchange.
func indexAnswers(x *Exchange, request, body []byte) (answers []Answer) {
	calls, _, err := ParseCalls(request)
	switch {
	case x.Error != "":
		return nil
	case !isRPC(calls, err) && x.Status/100 == 2:
		return []Answer{{Kind: Body, End: len(body), Key: hashKey(x.Path, string(request))}}
	case !isRPC(calls, err):
		return nil
	}
	byID := map[string][]int{} // a client that repeats an id goes by the order
	for i, c := range calls {
		id := string(bytes.Trim(c.ID, `"`))
		byID[id] = append(byID[id], i)
	}
	for _, r := range splitReplies(body) {
		id, result, failure := string(bytes.Trim(r.id.text, `"`)), r.result, r.failure
		if len(byID[id]) == 0 {
			continue
		}
		i := byID[id][0]
		byID[id] = byID[id][1:]
		a := Answer{Call: i, Kind: Failed, Key: calls[i].key()}
		a.First, a.Pinned = calls[i].block()
		a.Last = a.First
		switch {
		case failure.text != nil && string(failure.text) != "null":
			if result, a.IsError = failure, true; calls[i].Method == "eth_call" && IsRevert(failure.text) {
				a.Kind = Revert
			}
		case result.text == nil || x.Status != http.StatusOK:
			continue
		case string(result.text) != "null" && !a.describe(calls[i], result.text):
			continue
		}
		a.Start, a.End = result.offset, result.offset+len(result.text)
		answers = append(answers, a)
	}
	return answers
}

// span is a part of some JSON and where it starts.
type span struct {
	offset int
	text   []byte
}

type splitReply struct{ id, result, failure span }

// splitReplies takes one reply, or a batch, apart in the pass that validates it. If it is not JSON, there are none.
func splitReplies(body []byte) (replies []splitReply) {
	one := func(d *jx.Decoder) error {
		if d.Next() != jx.Object {
			return d.Skip()
		}
		var r splitReply
		err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
			text, err := d.Raw()
			text = text[skipSeparators(text, 0):]
			switch value := (span{cap(body) - cap(text), text}); string(key) {
			case "id":
				r.id = value
			case "result":
				r.result = value
			case "error":
				r.failure = value
			}
			return err
		})
		replies = append(replies, r)
		return err
	}
	d := jx.DecodeBytes(body)
	var err error
	if d.Next() == jx.Array {
		err = d.Arr(one)
	} else {
		err = one(d)
	}
	if err != nil || d.Skip() != io.EOF { //nolint:errorlint // one that is wrapped is a value cut short
		return nil
	}
	return replies
}

// IsRevert reports whether a JSON-RPC error of eth_call comes from running the contract.
func IsRevert(failure []byte) bool {
	kind := revert.Classify(failure)
	return kind == revert.Reverted || kind == revert.OutOfGas
}

// describe fills in what a result establishes, unless it is not what was asked for.
func (a *Answer) describe(c Call, result []byte) bool {
	a.Kind = Value
	pin := func(kind AnswerKind, number uint64, key string) bool {
		if a.Pinned && a.First != number {
			return false
		}
		if !a.Pinned {
			a.Alias = a.Key
		}
		a.Kind, a.Pinned, a.First, a.Last, a.Key = kind, true, number, number, key
		return true
	}
	switch c.Method {
	case "eth_blockNumber":
		number, ok := parseQuantity(result)
		a.Kind, a.First, a.Last = Head, number, number
		return ok
	case "eth_getLogs":
		if f, ok := c.logFilter(); ok {
			a.Kind, a.Pinned, a.First, a.Last, a.Hash = Logs, f.hash == "", f.from, f.to, f.hash
		}
		return result[0] == '['
	case "eth_getBlockByNumber", "eth_getBlockByHash":
		number, ok := numberAt(result, "number")
		if hash := hexAt(result, "hash"); ok && hash != "" { // a pending block has neither
			a.Hash, a.Parent = hash, hexAt(result, "parentHash")
			return cmp.Or(c.blockHash(), hash) == hash && pin(Block, number, blockKey(number, c.wantsFullBlock()))
		}
	case "eth_getBlockReceipts":
		for _, receipt := range elements(result) {
			if receipt[0] != '{' {
				return false
			}
		}
		a.Hash = hexAt(firstElement(result), "blockHash")
		if number, ok := numberAt(firstElement(result), "blockNumber"); ok {
			return pin(Receipts, number, receiptsKey(number))
		} else if a.Pinned {
			return result[0] == '[' && pin(Receipts, a.First, receiptsKey(a.First))
		} else if a.Hash = c.blockHash(); a.Hash != "" && result[0] == '[' {
			a.Kind = Receipts
		}
	case "eth_getTransactionReceipt":
		a.Hash = hexAt(result, "blockHash")
	}
	return true
}
