package reference

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// frame is a call frame with those inside it, as the callTracer gives it.
type frame struct {
	Type  string   `json:"type"`
	From  string   `json:"from"`
	To    string   `json:"to"`
	Value quantity `json:"value"`
	Input string   `json:"input"`
	Error string   `json:"error"`
	Calls []*frame `json:"calls"`
}

// flatFrame is a frame as trace_block gives it.
type flatFrame struct {
	Type   string `json:"type"`
	Action struct {
		CallType, From, To, Input, Init, Address, RefundAddress string
		Value, Balance                                          quantity
	} `json:"action"`
	Result struct{ Address string } `json:"result"`
	Error  string                   `json:"error"`
	Path   []int                    `json:"traceAddress"`
	TxHash string                   `json:"transactionHash"`
}

// transactionTrace is a transaction's own frame. Older nodes do not name the transaction.
type transactionTrace struct {
	TxHash string `json:"txHash"`
	Root   *frame `json:"result"`
}

const zeroAddress = "0x0000000000000000000000000000000000000000"

func (p *plan) readsTraces() bool { return p.extract.Traces || p.extract.InternalCalls }

// traces returns each transaction's own frame, by the transaction's hash, from whichever dialect is whole.
func (b *blockRows) traces(transactions []*transaction) (map[string]*frame, error) {
	traced := slices.DeleteFunc(slices.Clone(transactions), func(tx *transaction) bool { return tx.From == zeroAddress && tx.To == zeroAddress })
	if len(traced) == 0 {
		return nil, nil
	}

	list, err := ask[[]transactionTrace](b.source, "debug_traceBlockByNumber", hexNumber(b.number), map[string]string{"tracer": "callTracer"})
	if err != nil {
		var flatErr error
		list, flatErr = b.flatTraces()
		if flatErr != nil {
			return nil, errors.Join(err, flatErr)
		}
	}

	roots := map[string]*frame{}
	for i, trace := range *list {
		if trace.TxHash == "" && i < len(traced) {
			trace.TxHash = traced[i].Hash
		}
		roots[strings.ToLower(trace.TxHash)] = trace.Root
	}

	own := map[string]*frame{}
	for _, tx := range traced {
		own[tx.Hash] = roots[strings.ToLower(tx.Hash)]
		if own[tx.Hash] == nil {
			return nil, fmt.Errorf("transaction %s has no trace", tx.Hash)
		}
	}
	return own, nil
}

// flatTraces nests the frames of trace_block.
func (b *blockRows) flatTraces() (*[]transactionTrace, error) {
	flat, err := ask[[]flatFrame](b.source, "trace_block", hexNumber(b.number))
	if err != nil {
		return nil, err
	}

	var list []transactionTrace
	byPlace := map[string]*frame{}
	for _, f := range *flat {
		if f.TxHash == "" {
			continue
		}

		nested := f.nested()
		byPlace[fmt.Sprint(f.TxHash, f.Path)] = nested
		if len(f.Path) == 0 {
			list = append(list, transactionTrace{TxHash: f.TxHash, Root: nested})
			continue
		}

		parent := byPlace[fmt.Sprint(f.TxHash, f.Path[:len(f.Path)-1])]
		if parent == nil {
			return nil, fmt.Errorf("frame %v of transaction %s has no parent", f.Path, f.TxHash)
		}
		parent.Calls = append(parent.Calls, nested)
	}
	return &list, nil
}

func (f *flatFrame) nested() *frame {
	a := f.Action
	switch f.Type {
	case "call":
		return &frame{Type: a.CallType, From: a.From, To: a.To, Value: a.Value, Input: a.Input, Error: f.Error}
	case "create":
		return &frame{Type: f.Type, From: a.From, To: f.Result.Address, Value: a.Value, Input: a.Init, Error: f.Error}
	case "suicide", "selfdestruct":
		return &frame{Type: "selfdestruct", From: a.Address, To: a.RefundAddress, Value: a.Balance, Error: f.Error}
	}
	return &frame{Type: f.Type, Error: f.Error}
}

func (f *frame) kind() string { return strings.TrimSuffix(strings.ToLower(f.Type), "2") }

// amount is the ether that the frame carries.
func (f *frame) amount() string {
	if f.kind() == "delegatecall" || f.kind() == "staticcall" {
		return "0"
	}
	return cmp.Or(string(f.Value), "0")
}

var neverEnteredErrors = []string{"insufficientbalance", "insufficientfunds", "outoffunds", "maxcalldepth", "calltoodeep"}

// isDropped reports whether an inner frame gives no row and takes no number.
func (f *frame) isDropped() bool {
	if len(f.Calls) > 0 {
		return false
	}

	failure := strings.ReplaceAll(strings.ToLower(f.Error), " ", "")
	if slices.ContainsFunc(neverEnteredErrors, func(start string) bool { return strings.HasPrefix(failure, start) }) {
		return true
	}

	receiver, err := strconv.ParseUint(f.To, 0, 9)
	isPrecompile := err == nil && receiver > 0
	return isPrecompile && strings.Contains(f.kind(), "call") && f.amount() == "0"
}

// row gives the columns of traces that are about the frame alone.
func (f *frame) row() Row {
	row := Row{
		"type":  new(f.kind()),
		"from":  addressOrNull(f.From),
		"to":    addressOrNull(f.To),
		"value": new(f.amount()),
		"input": hexOrNull(cmp.Or(f.Input, "0x")),
	}

	if f.kind() == "callcode" {
		row["to"] = row["from"]
	}
	if f.kind() == "create" && f.Error != "" {
		row["to"] = nil
	}
	return row
}

// ownFrame returns a transaction's frame. One that failed before it had any is described by the transaction.
func (tx *transaction) ownFrame(root *frame) *frame {
	known := []string{"call", "delegatecall", "staticcall", "callcode", "create", "selfdestruct"}
	if slices.Contains(known, root.kind()) {
		return root
	}

	described := &frame{Type: "call", From: tx.From, To: tx.To, Value: tx.Value, Input: tx.Input, Error: root.Error}
	if addressOrNull(tx.To) == nil {
		described.Type = "create"
	}
	return described
}

// addFrame adds the rows of a frame and of those inside it. standing says that nothing above it failed.
func (p *plan) addFrame(b *blockRows, tx *transaction, f *frame, path []int, standing bool, add func(table string, row Row)) {
	standing = standing && f.Error == ""
	spelled, _ := json.Marshal(path) // A list of numbers cannot fail.
	addHere := func(table string, row Row) {
		row["trace_address"] = new(string(spelled))
		row["success"] = new(strconv.FormatBool(standing))
		add(table, row)
	}

	own := f.row()
	if p.extract.Traces && p.keepsFrame(own) {
		addHere("traces", f.row())
	}
	if p.extract.InternalCalls && strings.HasSuffix(f.kind(), "call") {
		p.topLevel.addRows(b.number, *own["to"], *own["input"], func(table string, row Row) {
			row["tx_from"] = addressOrNull(tx.From)
			row["call_type"] = own["type"]
			row["call_from"] = own["from"]
			row["call_value"] = own["value"]
			addHere(table, row)
		})
	}

	for i, inner := range slices.DeleteFunc(f.Calls, (*frame).isDropped) {
		p.addFrame(b, tx, inner, append(slices.Clone(path), i), standing, add)
	}
}

func (p *plan) keepsFrame(row Row) bool {
	movesEther := *row["value"] != "0" && *row["type"] != "callcode"
	if p.extract.OnlyEtherTransfers && !movesEther {
		return false
	}
	return len(p.traceAddresses) == 0 || p.traceAddresses[*row["from"]] || row["to"] != nil && p.traceAddresses[*row["to"]]
}
