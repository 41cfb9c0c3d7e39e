package decode_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/parity/reference"
)

const lastBlock = 3

// testChain is a few blocks, which it gives both to the decoders and, as JSON, to the reference.
type testChain struct {
	blocks []evm.Block
	logs   []evm.Log
	// call answers a contract call. It is asked once for each, and results keeps the answers.
	call    func(evm.Call) evm.CallResult
	results map[evm.Call]evm.CallResult
}

const everyDocument = `[{"a":"x","cid":"` + someCID + `","tx_hash":"` + someCID + `"},{}]`

func newTestChain() *testChain {
	c := &testChain{results: map[evm.Call]evm.CallResult{}}
	for number := range uint64(lastBlock + 1) {
		c.blocks = append(c.blocks, evm.Block{Number: number, Hash: evm.Hash{1, byte(number)}, Time: 100 + number, Listed: true})
	}
	return c
}

func (c *testChain) addLog(block uint64, address evm.Address, topics []evm.Hash, data []byte) {
	b := &c.blocks[block]
	log := evm.Log{Block: block, BlockHash: b.Hash, Time: b.Time, TxHash: evm.Hash{2}, Index: uint64(len(c.logs)), Address: address, Data: data}
	log.NumTopics = uint8(copy(log.Topics[:], topics))
	c.logs = append(c.logs, log)
}

func (c *testChain) addTransaction(block uint64, from, to evm.Address, input []byte) {
	b := &c.blocks[block]
	index := len(b.Transactions)
	b.Transactions = append(b.Transactions, evm.Transaction{Hash: evm.Hash{byte(index), byte(block), 3}, Index: uint64(index), From: &from, To: &to, Input: input})
	b.TransactionCount++
}

// succeeded makes every third transaction revert.
func succeeded(tx evm.Hash) bool { return tx[0]%3 != 0 }

func (c *testChain) result(call evm.Call) evm.CallResult {
	if _, asked := c.results[call]; !asked {
		c.results[call] = c.call(call)
	}
	return c.results[call]
}

func (c *testChain) Logs(from, to uint64, take func(uint64, []json.RawMessage) error) error {
	for logs := range evm.ByBlock(c.logs) {
		var raws []json.RawMessage
		for _, log := range logs {
			raw, _ := json.Marshal(object{
				"address": log.Address, "topics": log.Topics[:log.NumTopics], "data": hexutil.Bytes(log.Data), "logIndex": log.Index,
				"blockHash": log.BlockHash, "blockTimestamp": log.Time, "transactionHash": log.TxHash, "transactionIndex": 0,
			})
			raws = append(raws, raw)
		}

		if block := logs[0].Block; from <= block && block <= to {
			if err := take(block, raws); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *testChain) Call(method string, params ...any) (json.RawMessage, error) {
	switch method {
	case "eth_call":
		request := params[0].(map[string]string)
		block := hexutil.MustDecodeUint64(params[1].(string))
		result := c.result(evm.Call{Block: block, To: common.HexToAddress(request["to"]), Data: string(common.FromHex(request["data"]))})
		if result.Reverted {
			return nil, reference.ErrReverted
		}
		return json.Marshal(hexutil.Bytes(result.Data))

	case "eth_getTransactionReceipt":
		if succeeded(common.HexToHash(params[0].(string))) {
			return json.Marshal(object{"status": 1})
		}
		return json.Marshal(object{"status": 0})

	default:
		b := c.blocks[hexutil.MustDecodeUint64(params[0].(string))]
		transactions := []object{}
		for _, tx := range b.Transactions {
			transactions = append(transactions, object{"hash": tx.Hash, "transactionIndex": tx.Index, "from": tx.From, "to": tx.To, "input": hexutil.Bytes(tx.Input)})
		}
		return json.Marshal(object{"hash": b.Hash, "parentHash": b.Parent, "timestamp": b.Time, "transactions": transactions})
	}
}

func (*testChain) Document(string, uint64) ([]byte, error) { return []byte(everyDocument), nil }

// decode runs every decoder over the chain, in the order in which the indexer does.
func (c *testChain) decode(t testing.TB, n *nest.Nest) *rows.Batch {
	family := decode.NewFamily(n)
	for grew := true; grew; {
		grew = false
		for _, factory := range n.Factories {
			_, changed := family[factory.Template].Add(family.Announced(factory, c.logs))
			grew = grew || changed
		}
	}

	batch := rows.NewBatch(n.Tables)
	table := func(schema *rows.Schema) *rows.Table { return batch.Tables[n.TableIndex(schema)] }
	decode.NewEvents(n, family).Decode(c.logs, batch)

	bodies := decode.NewBlocks(n, family)
	wanted := bodies.Wanted(c.blocks)
	for i := range wanted {
		wanted[i].Success = new(succeeded(wanted[i].Tx.Hash))
	}
	bodies.DecodeCalls(wanted, batch)
	bodies.Decode(c.blocks, batch)

	for _, call := range n.Samples {
		for _, q := range decode.SampleQuestions(call, 0, lastBlock) {
			decode.AddSample(n, table(call.Table), &c.blocks[q.Block], q, c.result(q.Call))
		}
	}

	for _, derived := range n.Derived {
		if call := derived.Call; call != nil {
			for _, q := range Must(decode.RowQuestions(call, table(call.On)))(t) {
				decode.AddRowCall(table(call.Table), table(call.On), q, c.result(q.Call))
			}
			continue
		}

		d := derived.Document
		mentions, _ := decode.CountMentions(d, table(d.On))
		for _, mention := range mentions {
			parsed := decode.ParseDocument(d, ipfs.Document{Status: ipfs.Stored, Content: []byte(everyDocument)}, nil)
			decode.AddDocument(n, d, batch, mention, parsed, true)
		}
	}
	return batch
}

// compare returns the first way in which the reference's rows for a bundle differ from a batch's.
func (c *testChain) compare(batch *rows.Batch, files nest.Bundle) error {
	theirs := map[string][]reference.Row{}
	err := reference.Rows(files, c, 0, lastBlock, nil, func(_ uint64, tables map[string][]reference.Row) error {
		for name, found := range tables {
			theirs[name] = append(theirs[name], found...)
		}
		return nil
	})
	if err != nil {
		return err
	}

	for _, table := range batch.Tables {
		if err := compareTable(table, theirs[table.Name]); err != nil {
			return fmt.Errorf("%s: %w", table.Name, err)
		}
		delete(theirs, table.Name)
	}
	if len(theirs) > 0 {
		return fmt.Errorf("only the reference has %v", slices.Collect(maps.Keys(theirs)))
	}
	return nil
}

func compareTable(table *rows.Table, theirs []reference.Row) error {
	if table.Len() != len(theirs) {
		return fmt.Errorf("%d rows, and the reference has %d", table.Len(), len(theirs))
	}

	for row := range theirs {
		for i, f := range table.Fields {
			value, has := theirs[row][f.Name]
			delete(theirs[row], f.Name)
			if !has && f.Name == "reason" {
				continue
			}
			if !has || !sameCell(f, &table.Columns[i], row, value) {
				spelled, _ := json.Marshal(value)
				return fmt.Errorf("row %d has %s = %s, and the reference %s", row, f.Name, table.Columns[i].Format(f.Type, row), spelled)
			}
			if f.Type == rows.JSON && repeatsKey(json.NewDecoder(strings.NewReader(table.Columns[i].Format(f.Type, row)))) {
				return fmt.Errorf("%s repeats a key", table.Columns[i].Text(row))
			}
		}
		if len(theirs[row]) > 0 {
			return fmt.Errorf("only the reference has the columns %v", slices.Collect(maps.Keys(theirs[row])))
		}
	}
	return nil
}

// repeatsKey reads one JSON value, and reports whether an object in it has a key twice.
func repeatsKey(decoder *json.Decoder) bool {
	opening, _ := decoder.Token()
	if _, isComposite := opening.(json.Delim); !isComposite {
		return false
	}

	seen := map[json.Token]bool{}
	for decoder.More() {
		if opening == json.Delim('{') {
			key, _ := decoder.Token()
			if seen[key] {
				return true
			}
			seen[key] = true
		}
		if repeatsKey(decoder) {
			return true
		}
	}
	_, _ = decoder.Token()
	return false
}

// randomChain has logs and transactions of every entry in the nest's files, selected or not.
func (d dice) randomChain(t testing.TB, n *nest.Nest) *testChain {
	all := abi.Merge(
		Must(abi.Parse(Must(n.Files().Read("a.json"))(t)))(t),
		Must(abi.Parse(Must(n.Files().Read("b.json"))(t)))(t),
	)

	c := newTestChain()
	for block := range uint64(lastBlock + 1) {
		for _, event := range slices.Repeat(all.Events, 2) {
			c.addLog(block, d.address(), d.topics(event), d.data(event.Inputs))
		}
		for _, function := range all.Functions {
			c.addTransaction(block, d.address(), d.address(), append(function.ID[:4:4], d.data(function.Inputs)...))
		}
	}

	returns := map[string][]abi.Param{}
	for _, call := range n.Samples {
		returns[string(call.Calldata[:4])] = call.Returns
	}
	for _, derived := range n.Derived {
		if call := derived.Call; call != nil {
			returns[string(call.Function.ID[:4])] = call.Returns
		}
	}
	c.call = func(call evm.Call) evm.CallResult {
		if d.chance(15) {
			return evm.CallResult{Reverted: true}
		}
		fitting := d.data(returns[call.Data[:4]])
		return evm.CallResult{Data: pick(d, fitting, fitting, fitting, []byte{}, word(18), common.RightPadBytes([]byte("MKR"), 32))}
	}
	return c
}

// countFeatures notes which features of the nest gave rows.
func countFeatures(n *nest.Nest, batch *rows.Batch, counts map[string]int) {
	count := func(feature string, present bool, table *rows.Schema) {
		if present && table != nil && batch.Tables[n.TableIndex(table)].Len() > 0 {
			counts[feature]++
		}
	}

	count("raw logs", true, n.LogsRaw)
	count("raw calls", true, n.CallsRaw)
	for _, s := range n.Sources {
		for _, decoded := range slices.Concat(s.Events, s.Functions) {
			count("children", s.Template, decoded.Table)
			count("lists", len(s.Addresses) > 1, decoded.Table)
			count("ends", s.End != nest.NoEnd, decoded.Table)
			count("filters", len(decoded.Filters) > 0, decoded.Table)
			count("calldata", slices.Contains(s.Functions, decoded), decoded.Table)
		}
	}
	for _, call := range n.Samples {
		count("typed samples", len(call.Returns) > 0, call.Table)
	}
	for _, derived := range n.Derived {
		if derived.Call != nil {
			count("typed calls", len(derived.Call.Returns) > 0, derived.Call.Table)
		} else {
			count("documents", true, derived.Document.Rows)
		}
	}
}

func TestTheReferenceAgreesOnEveryNestThatLoads(t *testing.T) {
	t.Parallel()
	seeds := uint64(250)
	if os.Getenv("MYNAH_FULL_SIZE") != "" {
		seeds = 2000
	}

	features := map[string]int{}
	for seed := range seeds {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		n := d.randomNest()
		if n == nil {
			continue
		}

		bundle := Must(n.Bundle())(t)
		if Must(nest.Load(bundle))(t).Stamp() != n.Stamp() {
			t.Fatalf("seed %d: the bundle is another nest:\n%s", seed, bundle["nest.toml"])
		}

		chain := d.randomChain(t, n)
		batch := chain.decode(t, n)
		countFeatures(n, batch, features)
		if err := chain.compare(batch, bundle); err != nil {
			t.Fatalf("seed %d: %v\n%v", seed, err, bundle)
		}
	}

	t.Log(features)
	if len(features) != 10 {
		t.Errorf("some feature never gave a row: %v", features)
	}
}

func TestTheComparisonNoticesAWrongRow(t *testing.T) {
	t.Parallel()
	n := loadNest(t, "", "event E(uint8 n)")
	chain := newTestChain()
	chain.addLog(1, contract, topicsOf(n), word(7))
	batch := chain.decode(t, n)
	bundle := Must(n.Bundle())(t)
	Check(t, chain.compare(batch, bundle))

	chain.logs[0].Data = word(8)
	WantError(t, chain.compare(batch, bundle), "n = 7")
}
