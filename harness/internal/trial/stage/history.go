package stage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
)

// A trial runs a program over the whole chain some thirty times, and holds the chain in memory.
const (
	maxBlocks = 100_000
	maxBytes  = 256 << 20
)

var (
	// ErrTooLarge means that a shorter range of blocks must be chosen.
	ErrTooLarge = errors.New("too much to stage")
	// ErrTooFewLogs means that the range has too few logs to make forks from.
	ErrTooFewLogs = errors.New("too few logs to stage")
)

// History is what a source knows about a range of blocks.
type History struct {
	ChainID  uint64
	From, To uint64

	// state answers the calls that are not about blocks and logs, and IPFS requests.
	state  http.RoundTripper
	blocks map[uint64]*knownBlock
}

// knownBlock is what a source knows about one block. Any part may be missing.
type knownBlock struct {
	number uint64
	time   uint64
	// header is the block's JSON without its transactions.
	header       json.RawMessage
	transactions map[uint64]*transaction
	// sequence orders the blocks of one height by when the source last named them.
	sequence int
}

// transaction is what a source knows about one transaction.
type transaction struct {
	hash common.Hash
	// body and receipt are the source's JSON, if it has them. The receipt is without its logs.
	body, receipt json.RawMessage
	logs          []knownLog
}

// knownLog is a log apart from the block and the transaction that hold it.
type knownLog struct {
	Address common.Address `json:"address"`
	Topics  []common.Hash  `json:"topics"`
	Data    hexutil.Bytes  `json:"data"`
	Index   quantity       `json:"logIndex"`
}

func (l knownLog) equal(other knownLog) bool {
	return l.Index == other.Index && l.Address == other.Address && slices.Equal(l.Topics, other.Topics) && bytes.Equal(l.Data, other.Data)
}

// quantity is a number as providers write it: hex text, with or without leading zeros, or a JSON number.
type quantity uint64

func (q *quantity) UnmarshalJSON(data []byte) error {
	text := string(bytes.Trim(data, `"`))
	if text == "null" || text == "0x" {
		return nil
	}

	number, err := strconv.ParseUint(text, 0, 64)
	*q = quantity(number)
	return err
}

// place is where a log, a receipt or a transaction says that it is.
type place struct {
	BlockHash        common.Hash
	BlockNumber      quantity
	TransactionIndex quantity
}

// collector gathers answers, of any fork and in any order, into blocks.
type collector struct {
	// Blocks after last are left out.
	last     uint64
	byHash   map[common.Hash]*knownBlock
	sequence int
	bytes    int
}

func newCollector(last uint64) *collector {
	return &collector{last: last, byHash: map[common.Hash]*knownBlock{}}
}

func (c *collector) block(hash common.Hash, number quantity) *knownBlock {
	block := c.byHash[hash]
	if block == nil {
		block = &knownBlock{number: uint64(number), transactions: map[uint64]*transaction{}}
		c.byHash[hash] = block
	}

	c.sequence++
	block.sequence = c.sequence
	return block
}

func (b *knownBlock) transaction(index quantity, hash common.Hash) *transaction {
	tx := b.transactions[uint64(index)]
	if tx == nil {
		tx = &transaction{}
		b.transactions[uint64(index)] = tx
	}
	tx.hash = cmp.Or(tx.hash, hash)
	return tx
}

// add takes in the result of one call.
func (c *collector) add(method string, result json.RawMessage) error {
	var err error
	switch method {
	case "eth_getLogs":
		err = addEach(result, c.addLog)
	case "eth_getBlockReceipts":
		err = addEach(result, c.addReceipt)
	case "eth_getTransactionReceipt":
		err = c.addReceipt(result)
	case "eth_getTransactionByHash":
		err = c.addTransaction(result)
	case "eth_getBlockByNumber", "eth_getBlockByHash":
		err = c.addBlock(result)
	}
	if err != nil {
		return fmt.Errorf("an answer to %s cannot be read: %w", method, err)
	}

	if c.bytes > maxBytes {
		return fmt.Errorf("%w: its blocks and logs take more than %d MiB", ErrTooLarge, maxBytes>>20)
	}
	return nil
}

func addEach(list json.RawMessage, add func(json.RawMessage) error) error {
	var items []json.RawMessage
	if err := json.Unmarshal(list, &items); err != nil {
		return err
	}
	for _, item := range items {
		if err := add(item); err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) addLog(text json.RawMessage) error {
	var log struct {
		knownLog
		place
		TransactionHash common.Hash
		BlockTimestamp  quantity
		Removed         bool
	}
	if err := json.Unmarshal(text, &log); err != nil {
		return err
	}
	if log.Removed || uint64(log.BlockNumber) > c.last {
		return nil
	}

	block := c.block(log.BlockHash, log.BlockNumber)
	block.time = cmp.Or(block.time, uint64(log.BlockTimestamp))

	// The same log comes again in overlapping ranges and in receipts.
	tx := block.transaction(log.TransactionIndex, log.TransactionHash)
	if !slices.ContainsFunc(tx.logs, log.equal) {
		tx.logs = append(tx.logs, log.knownLog)
		c.bytes += len(text)
	}
	return nil
}

func (c *collector) addReceipt(text json.RawMessage) error {
	var receipt struct {
		place
		TransactionHash common.Hash
		Logs            json.RawMessage
	}
	if err := json.Unmarshal(text, &receipt); err != nil {
		return err
	}
	if receipt.Logs == nil || uint64(receipt.BlockNumber) > c.last {
		return nil
	}

	tx := c.block(receipt.BlockHash, receipt.BlockNumber).transaction(receipt.TransactionIndex, receipt.TransactionHash)
	c.keep(&tx.receipt, without(text, "logs", "logsBloom"))
	return addEach(receipt.Logs, c.addLog)
}

func (c *collector) addTransaction(text json.RawMessage) error {
	var body struct {
		Hash             common.Hash
		BlockHash        *common.Hash
		BlockNumber      quantity
		TransactionIndex quantity
	}
	if err := json.Unmarshal(text, &body); err != nil {
		return err
	}
	// A transaction with no block is still pending.
	if body.BlockHash == nil || uint64(body.BlockNumber) > c.last {
		return nil
	}

	tx := c.block(*body.BlockHash, body.BlockNumber).transaction(body.TransactionIndex, body.Hash)
	c.keep(&tx.body, text)
	return nil
}

func (c *collector) addBlock(text json.RawMessage) error {
	var header struct {
		Hash              *common.Hash
		Number, Timestamp quantity
		Transactions      []json.RawMessage
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return err
	}
	// A block with no hash is still pending.
	if header.Hash == nil || uint64(header.Number) > c.last {
		return nil
	}

	block := c.block(*header.Hash, header.Number)
	block.time = uint64(header.Timestamp)
	c.keep(&block.header, without(text, "transactions"))

	for index, item := range header.Transactions {
		var hash common.Hash
		if json.Unmarshal(item, &hash) == nil {
			block.transaction(quantity(index), hash)
			continue
		}
		if err := c.addTransaction(item); err != nil {
			return err
		}
	}
	return nil
}

// keep stores JSON, and counts its size.
func (c *collector) keep(into *json.RawMessage, text json.RawMessage) {
	c.bytes += len(text) - len(*into)
	*into = bytes.Clone(text)
}

// canonical returns one block for each height. Where there are several, it asks the
// source which one won, and failing that takes the one that was named last.
func (c *collector) canonical(source http.RoundTripper) map[uint64]*knownBlock {
	blocks := map[uint64]*knownBlock{}
	contested := map[uint64]bool{}
	bySequence := func(a, b *knownBlock) int { return a.sequence - b.sequence }
	for _, block := range slices.SortedFunc(maps.Values(c.byHash), bySequence) {
		if blocks[block.number] != nil {
			contested[block.number] = true
		}
		blocks[block.number] = block
	}

	for number := range contested {
		var winner struct{ Hash common.Hash }
		result, err := ask(source, "eth_getBlockByNumber", encode(hexutil.Uint64(number)), encode(false))
		if err == nil && json.Unmarshal(result, &winner) == nil && c.byHash[winner.Hash] != nil {
			blocks[number] = c.byHash[winner.Hash]
		}
	}
	return blocks
}

func (b *knownBlock) hasLogs() bool {
	for _, tx := range b.transactions {
		if len(tx.logs) > 0 {
			return true
		}
	}
	return false
}

// blocksWithLogs returns their numbers in order.
func (h *History) blocksWithLogs() []uint64 {
	var numbers []uint64
	for number, block := range h.blocks {
		if block.hasLogs() {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers
}

func checkSpan(from, to uint64) error {
	if to < from {
		return fmt.Errorf("%w: the range ends at block %d, before its first block %d", ErrTooFewLogs, to, from)
	}
	if to-from >= maxBlocks {
		return fmt.Errorf("%w: blocks %d to %d are more than %d", ErrTooLarge, from, to, maxBlocks)
	}
	return nil
}
