package testkit

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common/hexutil"
)

// Block is a real block as a provider gave it.
type Block struct {
	Block    json.RawMessage
	Receipts []json.RawMessage
	Logs     []json.RawMessage
	// CallTracer and TraceBlock are its traces in the two dialects. A node refuses a dialect that the block lacks.
	CallTracer json.RawMessage `json:"call_tracer"`
	TraceBlock json.RawMessage `json:"trace_block"`

	Number, Time uint64 `json:"-"`
	Hash, Parent string `json:"-"`
}

// Quantity reads hex text.
func Quantity(t Failer, text string) uint64 {
	t.Helper()
	return Must(strconv.ParseUint(text, 0, 64))(t)
}

// ReadBlock reads a block of the corpus, taking its logs from its receipts if it has those.
func ReadBlock(t Failer, path string) *Block {
	t.Helper()
	return ReadJSON[*Block](t, path).Index(t)
}

// Index fills in what follows from the block and its receipts.
func (b *Block) Index(t Failer) *Block {
	t.Helper()
	var header struct{ Number, Timestamp, Hash, ParentHash string }
	Check(t, json.Unmarshal(b.Block, &header))
	b.Number = Quantity(t, header.Number)
	b.Time = Quantity(t, header.Timestamp)
	b.Hash = header.Hash
	b.Parent = header.ParentHash

	for _, raw := range b.Receipts {
		var receipt struct{ Logs []json.RawMessage }
		Check(t, json.Unmarshal(raw, &receipt))
		b.Logs = append(b.Logs, receipt.Logs...)
	}
	return b
}

// Node serves consecutive real blocks, all final, in the words that they came in.
type Node struct {
	ChainID uint64
	Blocks  []*Block
	// Orphans are served by hash alone.
	Orphans []*Block
}

type call struct {
	ID     json.RawMessage
	Method string
	Params []json.RawMessage
}

func (n *Node) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := n.answer(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

// answer replies to one call or to a batch.
func (n *Node) answer(request io.Reader) (any, error) {
	body, err := io.ReadAll(request)
	if err != nil {
		return nil, err
	}

	if !bytes.HasPrefix(body, []byte("[")) {
		var single call
		if err := json.Unmarshal(body, &single); err != nil {
			return nil, err
		}
		return n.reply(single), nil
	}

	var calls []call
	if err := json.Unmarshal(body, &calls); err != nil {
		return nil, err
	}
	var replies []any
	for _, c := range calls {
		replies = append(replies, n.reply(c))
	}
	return replies, nil
}

// find returns the block with a number or a hash, or nil. Every tag means the last block.
func (n *Node) find(name json.RawMessage) *Block {
	text := strings.Trim(string(name), `"`)
	for _, b := range slices.Backward(n.Blocks) {
		if !strings.HasPrefix(text, "0x") || text == b.Hash || text == "0x"+strconv.FormatUint(b.Number, 16) {
			return b
		}
	}
	if i := slices.IndexFunc(n.Orphans, func(b *Block) bool { return b.Hash == text }); i >= 0 {
		return n.Orphans[i]
	}
	return nil
}

// traces returns nil unless the call asks for traces that the node has.
func (n *Node) traces(c call) json.RawMessage {
	isFlat := c.Method == "trace_block"
	if !isFlat && !strings.HasPrefix(c.Method, "debug_traceBlockBy") {
		return nil
	}

	switch b := n.find(c.Params[0]); {
	case b == nil:
		return nil
	case isFlat:
		return b.TraceBlock
	default:
		return b.CallTracer
	}
}

func (n *Node) reply(c call) map[string]any {
	reply := map[string]any{"jsonrpc": "2.0", "id": c.ID, "result": nil}
	if traces := n.traces(c); traces != nil {
		reply["result"] = traces
		return reply
	}

	switch c.Method {
	case "eth_chainId":
		reply["result"] = "0x" + strconv.FormatUint(n.ChainID, 16)
	case "eth_blockNumber":
		reply["result"] = "0x" + strconv.FormatUint(n.Blocks[len(n.Blocks)-1].Number, 16)
	case "eth_getLogs":
		logs, err := n.logs(c.Params[0])
		if err != nil {
			return map[string]any{"jsonrpc": "2.0", "id": c.ID, "error": map[string]any{"code": -32602, "message": err.Error()}}
		}
		reply["result"] = logs
	case "eth_getBlockByNumber", "eth_getBlockByHash":
		if b := n.find(c.Params[0]); b != nil {
			reply["result"] = b.Block
		}
	case "eth_getBlockReceipts":
		if b := n.find(c.Params[0]); b != nil {
			reply["result"] = append([]json.RawMessage{}, b.Receipts...)
		}
	case "eth_getTransactionReceipt":
		for _, b := range n.Blocks {
			if i := slices.IndexFunc(b.Receipts, func(r json.RawMessage) bool { return bytes.Contains(r, c.Params[0]) }); i >= 0 {
				reply["result"] = b.Receipts[i]
			}
		}
	default:
		delete(reply, "result")
		reply["error"] = map[string]any{"code": -32601, "message": "method not found"}
	}
	return reply
}

// logFilter is the parameter of eth_getLogs.
type logFilter struct {
	FromBlock, ToBlock hexutil.Uint64
	BlockHash          string
	Address            []string
	Topics             [][]string
}

// matches reports whether a log passes the filter's addresses and topics.
func (f logFilter) matches(raw json.RawMessage) (bool, error) {
	var log struct {
		Address string
		Topics  []string
	}
	if err := json.Unmarshal(raw, &log); err != nil {
		return false, err
	}

	for i, topics := range f.Topics {
		if i >= len(log.Topics) || len(topics) > 0 && !slices.Contains(topics, log.Topics[i]) {
			return false, nil
		}
	}
	return len(f.Address) == 0 || slices.Contains(f.Address, strings.ToLower(log.Address)), nil
}

// blocksOf returns the blocks that a filter names.
func (n *Node) blocksOf(f logFilter) []*Block {
	if f.BlockHash != "" {
		return slices.DeleteFunc(slices.Concat(n.Blocks, n.Orphans), func(b *Block) bool { return b.Hash != f.BlockHash })
	}
	return slices.DeleteFunc(slices.Clone(n.Blocks), func(b *Block) bool {
		return b.Number < uint64(f.FromBlock) || b.Number > uint64(f.ToBlock)
	})
}

func (n *Node) logs(params json.RawMessage) ([]json.RawMessage, error) {
	var filter logFilter
	if err := json.Unmarshal(params, &filter); err != nil {
		return nil, err
	}

	logs := []json.RawMessage{}
	for _, b := range n.blocksOf(filter) {
		for _, log := range b.Logs {
			matches, err := filter.matches(log)
			if err != nil {
				return nil, err
			}
			if matches {
				logs = append(logs, log)
			}
		}
	}
	return logs, nil
}
