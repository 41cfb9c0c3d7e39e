package node

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/tapes"
)

// route says who answers a call.
type route struct {
	// call has its tags replaced by numbers.
	call tapes.Call
	// local answers the call. If it is nil, the chain does.
	local func(context.Context) (result any, err error)
}

func constant(c tapes.Call, result any, err error) route {
	return route{call: c, local: func(context.Context) (any, error) { return result, err }}
}

// localMethods are those that the node answers with the chain's help, or from its filters.
var localMethods = map[string]func(*Node, context.Context, tapes.Call) (any, error){
	"net_version": (*Node).netVersion,

	"eth_getBlockTransactionCountByNumber":    (*Node).transactionCount,
	"eth_getBlockTransactionCountByHash":      (*Node).transactionCount,
	"eth_getTransactionByBlockNumberAndIndex": (*Node).transactionAt,
	"eth_getTransactionByBlockHashAndIndex":   (*Node).transactionAt,

	"eth_newFilter":        (*Node).newLogFilter,
	"eth_newBlockFilter":   (*Node).newBlockFilter,
	"eth_getFilterChanges": (*Node).filterChanges,
	"eth_getFilterLogs":    (*Node).filterLogs,
	"eth_uninstallFilter":  (*Node).uninstallFilter,
}

func (n *Node) route(c tapes.Call, tip Tip) route {
	if n.PassOn != nil && n.PassOn(c) {
		return route{call: c}
	}

	switch c.Method {
	case "eth_blockNumber":
		return constant(c, hexutil.Uint64(tip.Head), nil)
	case "eth_syncing":
		return constant(c, false, nil)
	case "net_listening":
		return constant(c, true, nil)
	case "web3_clientVersion":
		return constant(c, "mynah", nil)
	case "eth_accounts":
		return constant(c, []string{}, nil)
	case "eth_subscribe", "eth_unsubscribe":
		return constant(c, nil, &rpcError{Code: methodNotFound, Message: "subscriptions need a WebSocket, and a call that is not in a batch"})
	case "eth_getLogs":
		return routeLogs(c, tip)
	}

	r := routeByBlock(c, tip)
	if method, isLocal := localMethods[c.Method]; isLocal && r.local == nil {
		r.local = func(ctx context.Context) (any, error) { return method(n, ctx, r.call) }
	}
	return r
}

// blockArgument says which argument of a method names the block. Where that is the first, the method reads the block itself.
var blockArgument = map[string]int{
	"eth_getBlockByNumber":                    0,
	"eth_getBlockReceipts":                    0,
	"eth_getBlockTransactionCountByNumber":    0,
	"eth_getTransactionByBlockNumberAndIndex": 0,
	"debug_traceBlockByNumber":                0,
	"trace_block":                             0,
	"eth_call":                                1,
	"eth_getBalance":                          1,
	"eth_getCode":                             1,
	"eth_getTransactionCount":                 1,
	"eth_getStorageAt":                        2,
}

// routeByBlock replaces a call's tag by a number, and hides the blocks above the head.
func routeByBlock(c tapes.Call, tip Tip) route {
	i, namesBlock := blockArgument[c.Method]
	if !namesBlock {
		return route{call: c}
	}
	args := arguments(c, i+1)
	number, ok := tip.resolve(args[i])

	switch {
	case !ok:
		// It is a hash, or a mistake that the chain will name.
	case number > tip.Head && i == 0:
		return constant(c, nil, nil)
	case number > tip.Head:
		return constant(c, nil, &rpcError{Code: serverError, Message: "header not found"})
	default:
		resolved := encode(hexutil.Uint64(number))
		if string(resolved) != string(args[i]) {
			args[i] = resolved
			c.Params = encode(args)
		}
	}
	return route{call: c}
}

// resolve reads a block's number or tag. A block that is not named is the latest.
func (t Tip) resolve(block json.RawMessage) (number uint64, ok bool) {
	var wrapped struct{ BlockNumber json.RawMessage }
	if json.Unmarshal(block, &wrapped) == nil && wrapped.BlockNumber != nil {
		block = wrapped.BlockNumber
	}

	name := strings.ToLower(strings.Trim(string(block), `"`))
	switch name {
	case "", "null", "latest", "pending":
		return t.Head, true
	case "safe", "finalized":
		return t.Final, true
	case "earliest":
		return 0, true
	}

	const hashLength = len("0x") + 64
	digits, isHex := strings.CutPrefix(name, "0x")
	number, err := strconv.ParseUint(digits, 16, 63)
	return number, isHex && err == nil && len(name) != hashLength
}

// logQuery is the argument of eth_getLogs, of eth_newFilter, and of a subscription to logs.
type logQuery struct {
	FromBlock json.RawMessage `json:"fromBlock,omitempty"`
	ToBlock   json.RawMessage `json:"toBlock,omitempty"`
	BlockHash *string         `json:"blockHash,omitempty"`
	Address   json.RawMessage `json:"address,omitempty"`
	Topics    json.RawMessage `json:"topics,omitempty"`
}

// between returns the query for the same logs in other blocks.
func (q logQuery) between(from, to uint64) logQuery {
	q.FromBlock = encode(hexutil.Uint64(from))
	q.ToBlock = encode(hexutil.Uint64(to))
	return q
}

// resolve returns the query with numbers for its blocks, all of which must exist.
func (q logQuery) resolve(tip Tip) (logQuery, error) {
	from, hasFrom := tip.resolve(q.FromBlock)
	to, hasTo := tip.resolve(q.ToBlock)
	switch {
	case !hasFrom || !hasTo:
		return q, badParams("fromBlock and toBlock must each be a number in hex or a tag")
	case max(from, to) > tip.Head:
		return q, badParams("block range extends beyond current head block %d", tip.Head)
	case from > to:
		return q, badParams("invalid block range params")
	}
	return q.between(from, to), nil
}

func routeLogs(c tapes.Call, tip Tip) route {
	var query logQuery
	if json.Unmarshal(arguments(c, 1)[0], &query) != nil || query.BlockHash != nil {
		return route{call: c}
	}

	resolved, err := query.resolve(tip)
	if err != nil {
		return constant(c, nil, err)
	}
	if string(resolved.FromBlock) != string(query.FromBlock) || string(resolved.ToBlock) != string(query.ToBlock) {
		c.Params = encode([]any{resolved})
	}
	return route{call: c}
}

func (n *Node) netVersion(ctx context.Context, _ tapes.Call) (any, error) {
	var id json.RawMessage
	if err := n.ask(ctx, &id, "eth_chainId"); err != nil {
		return nil, err
	}
	number, err := strconv.ParseUint(strings.Trim(string(id), `"`), 0, 64)
	return strconv.FormatUint(number, 10), err
}

// transactions returns those of the block that a call's first argument names, or nil if there is no such block.
func (n *Node) transactions(ctx context.Context, c tapes.Call, full bool) ([]json.RawMessage, error) {
	method := "eth_getBlockByNumber"
	if strings.Contains(c.Method, "Hash") {
		method = "eth_getBlockByHash"
	}

	var block struct{ Transactions []json.RawMessage }
	err := n.ask(ctx, &block, method, arguments(c, 1)[0], full)
	return block.Transactions, err
}

func (n *Node) transactionCount(ctx context.Context, c tapes.Call) (any, error) {
	transactions, err := n.transactions(ctx, c, false)
	if transactions == nil {
		return nil, err
	}
	return hexutil.Uint(len(transactions)), nil
}

func (n *Node) transactionAt(ctx context.Context, c tapes.Call) (any, error) {
	var index hexutil.Uint64
	if err := json.Unmarshal(arguments(c, 2)[1], &index); err != nil {
		return nil, badParams("the index must be a number in hex")
	}

	transactions, err := n.transactions(ctx, c, true)
	if uint64(index) >= uint64(len(transactions)) {
		return nil, err
	}
	return transactions[index], nil
}
