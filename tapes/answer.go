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

// indexAnswers finds the answers in a whole and well-formed exchange. Its result
// is stored, and Verify computes it again, so it must never change for old tapes.
//
// Some nodes answer null for a range with no logs, and others for one that they
// lack. nullIsEmpty says that the client tells the two apart, and rejects the second.
func indexAnswers(x *Exchange, request, body []byte, nullIsEmpty bool) []Answer {
	calls, _, err := ParseCalls(request)
	switch {
	case x.Error != "":
		return nil
	case !isRPC(calls, err) && x.Status/100 == 2:
		return []Answer{{Kind: Body, End: len(body), Key: hashKey(x.Path, string(request))}}
	case !isRPC(calls, err):
		return nil
	}

	// If a client repeats an id, replies go to its calls in order.
	waiting := map[string][]int{}
	for i, c := range calls {
		id := string(bytes.Trim(c.ID, `"`))
		waiting[id] = append(waiting[id], i)
	}

	var answers []Answer
	for _, reply := range splitReplies(body) {
		id := string(bytes.Trim(reply.id.text, `"`))
		if len(waiting[id]) == 0 {
			continue
		}
		position := waiting[id][0]
		waiting[id] = waiting[id][1:]

		if a, ok := reply.answer(calls[position], x.Status, nullIsEmpty); ok {
			a.Call = position
			answers = append(answers, a)
		}
	}
	return answers
}

// span is a part of some JSON and where it starts.
type span struct {
	offset int
	text   []byte
}

// splitReply is the members of one JSON-RPC reply.
type splitReply struct{ id, result, failure span }

// answer describes the reply to a call. It is not ok if the reply is not what was asked for.
func (r splitReply) answer(c Call, status int, nullIsEmpty bool) (a Answer, ok bool) {
	a = Answer{Kind: Failed, Key: c.key()}
	a.First, a.Pinned = c.block()
	a.Last = a.First

	value := r.result
	switch {
	case r.failure.text != nil && !isNull(r.failure.text):
		value = r.failure
		a.IsError = true
		if c.Method == "eth_call" && IsRevert(value.text) {
			a.Kind = Revert
		}
	case value.text == nil || status != http.StatusOK:
		return a, false
	case isNull(value.text):
		if nullIsEmpty {
			a.describeLogs(c)
		}
	case !a.describe(c, value.text):
		return a, false
	}

	a.Start = value.offset
	a.End = value.offset + len(value.text)
	return a, true
}

// splitReplies takes one reply, or a batch, apart in the pass that validates it. If it is not JSON, there are none.
func splitReplies(body []byte) []splitReply {
	var replies []splitReply
	readReply := func(d *jx.Decoder) error {
		if d.Next() != jx.Object {
			return d.Skip()
		}

		var r splitReply
		err := d.ObjBytes(func(d *jx.Decoder, key []byte) error {
			text, err := d.Raw()
			text = text[skipSeparators(text, 0):]
			// The text is a slice of the body, so their capacities differ by its offset.
			value := span{offset: cap(body) - cap(text), text: text}
			switch string(key) {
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
		err = d.Arr(readReply)
	} else {
		err = readReply(d)
	}
	if err != nil || d.Skip() != io.EOF { //nolint:errorlint // A wrapped EOF is a value that was cut short.
		return nil
	}
	return replies
}

// IsRevert reports whether a JSON-RPC error of eth_call comes from running the contract.
func IsRevert(failure []byte) bool {
	kind := revert.Classify(failure)
	return kind == revert.Reverted || kind == revert.OutOfGas
}

// describe fills in what a result establishes. It returns false if the result is not what was asked for.
func (a *Answer) describe(c Call, result []byte) bool {
	a.Kind = Value
	switch c.Method {
	case "eth_blockNumber":
		number, ok := parseQuantity(result)
		a.Kind = Head
		a.First, a.Last = number, number
		return ok
	case "eth_getLogs":
		a.describeLogs(c)
		return result[0] == '['
	case "eth_getBlockByNumber", "eth_getBlockByHash":
		return a.describeBlock(c, result)
	case "eth_getBlockReceipts":
		return a.describeReceipts(c, result)
	case "eth_getTransactionReceipt":
		a.Hash = hexAt(result, "blockHash")
	}
	return true
}

func (a *Answer) describeLogs(c Call) {
	f, ok := c.logFilter()
	if !ok {
		return
	}
	a.Kind = Logs
	a.Pinned = f.hash == ""
	a.First, a.Last = f.from, f.to
	a.Hash = f.hash
}

func (a *Answer) describeBlock(c Call, block []byte) bool {
	// A pending block has neither a number nor a hash, and is only a value.
	number, hasNumber := numberAt(block, "number")
	hash := hexAt(block, "hash")
	if !hasNumber || hash == "" {
		return true
	}

	a.Hash = hash
	a.Parent = hexAt(block, "parentHash")
	if asked := c.blockHash(); asked != "" && asked != hash {
		return false
	}
	return a.pin(Block, number, blockKey(number, c.wantsFullBlock()))
}

func (a *Answer) describeReceipts(c Call, receipts []byte) bool {
	for _, receipt := range elements(receipts) {
		if receipt[0] != '{' {
			return false
		}
	}

	first := firstElement(receipts)
	a.Hash = hexAt(first, "blockHash")
	if number, ok := numberAt(first, "blockNumber"); ok {
		return a.pin(Receipts, number, receiptsKey(number))
	}

	// An empty list does not say which block it is of, so the call must.
	isList := receipts[0] == '['
	if a.Pinned {
		return isList && a.pin(Receipts, a.First, receiptsKey(a.First))
	}
	a.Hash = c.blockHash()
	if a.Hash != "" && isList {
		a.Kind = Receipts
	}
	return true
}

// pin files the answer under a block's number. It returns false if the call asked for another block.
func (a *Answer) pin(kind AnswerKind, number uint64, key string) bool {
	if a.Pinned && a.First != number {
		return false
	}
	if !a.Pinned {
		a.Alias = a.Key
	}

	a.Kind = kind
	a.Key = key
	a.Pinned = true
	a.First, a.Last = number, number
	return true
}

// holdsLogs reports whether logs can be served from the answer.
func (a *Answer) holdsLogs() bool { return a.Kind == Logs || a.Kind == Receipts }

// question is the key of the call as the client wrote it.
func (a *Answer) question() string { return cmp.Or(a.Alias, a.Key) }
