package e2e

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/eth"
	"github.com/ethereum/go-ethereum/eth/ethconfig"
	"github.com/ethereum/go-ethereum/eth/filters"
	"github.com/ethereum/go-ethereum/node"
	"github.com/ethereum/go-ethereum/p2p"
	"github.com/ethereum/go-ethereum/rlp"
	gethrpc "github.com/ethereum/go-ethereum/rpc"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/proof"
	"github.com/mynah-indexer/mynah/reports"
)

type object = map[string]any

func asObject(t Failer, value any) (o object) {
	Check(t, json.Unmarshal(Must(json.Marshal(value))(t), &o))
	return o
}

func blockOf(t Failer, block object, receipts []any) *Block {
	var b Block
	Check(t, json.Unmarshal(Must(json.Marshal(object{"block": block, "receipts": receipts}))(t), &b))
	return b.Index(t)
}

// fromViem undoes viem's formatting: numbers go back to hex, and names to numbers.
func fromViem(value any) any {
	switch v := value.(type) {
	case json.Number:
		n, _ := new(big.Int).SetString(string(v), 10)
		return hexutil.EncodeBig(n)
	case []any:
		for i := range v {
			v[i] = fromViem(v[i])
		}
	case object:
		for key := range v {
			v[key] = fromViem(v[key])
		}
		names := object{"legacy": "0x0", "eip2930": "0x1", "eip1559": "0x2", "eip4844": "0x3", "success": "0x1", "reverted": "0x0"}
		for _, key := range []string{"type", "status"} {
			if wire := names[fmt.Sprint(v[key])]; wire != nil {
				v[key] = wire
			}
		}
	}
	return value
}

func viemBlock(t Failer, path string) *Block {
	var file object
	decoder := json.NewDecoder(bytes.NewReader(ReadFile(t, path)))
	decoder.UseNumber()
	Check(t, decoder.Decode(&file))
	fromViem(file)
	return blockOf(t, file["block"].(object), file["receipts"].([]any))
}

// rlpBlock spells a block as go-ethereum's types do.
func rlpBlock(t Failer, path string) *Block {
	var header types.Header
	var body struct {
		Transactions []*types.Transaction
		Uncles       []*types.Header
		Withdrawals  []*types.Withdrawal `rlp:"optional"`
	}
	var stored []struct {
		Type, Status, Gas uint64
		Logs              []*types.Log
	}
	for i, m := range regexp.MustCompile(`0x[0-9a-f]+`).FindAllString(string(ReadFile(t, path)), 3) {
		Check(t, rlp.DecodeBytes(common.FromHex(m), []any{&header, &body, &stored}[i]))
	}
	block, index := asObject(t, &header), uint(0)
	var transactions, receipts []any
	for i, tx := range body.Transactions {
		o := asObject(t, tx)
		o["from"], o["transactionIndex"] = Must(types.Sender(types.LatestSignerForChainID(big.NewInt(1)), tx))(t), hexutil.Uint(i)
		for _, log := range stored[i].Logs {
			log.BlockNumber, log.BlockHash, log.TxHash, log.TxIndex, log.Index, index = header.Number.Uint64(), header.Hash(), tx.Hash(), uint(i), index, index+1
		}
		transactions, receipts = append(transactions, o), append(receipts, object{
			"transactionHash": tx.Hash(), "blockHash": header.Hash(), "status": hexutil.Uint64(stored[i].Status), "cumulativeGasUsed": hexutil.Uint64(stored[i].Gas), "logs": stored[i].Logs,
		})
	}
	block["transactions"], block["withdrawals"] = transactions, body.Withdrawals
	return blockOf(t, block, receipts)
}

// proveReal records one real block with proofs, under a nest that reads its logs and all its transactions.
func proveReal(t *testing.T, b *Block, chainID uint64, extract string) (*reports.Report, error) {
	files := commonEvents(t, extract)
	files["nest.toml"] = strings.Replace(files["nest.toml"], "chain_id = 1", fmt.Sprint("chain_id = ", chainID), 1)
	server := httptest.NewServer(&Node{ChainID: chainID, Blocks: []*Block{b}})
	defer server.Close()
	_, tape, err := proving(t, Must(nest.Load(files))(t), nil, func(o *live.Options) { o.From, o.Settings.Endpoints = &b.Number, []string{server.URL} })
	if err != nil {
		return nil, err
	}
	return auditOf(t, replayRun(t, tape).Tape, new(common.HexToHash(b.Hash)), true), nil
}

const readsBodies = "[extract]\nblocks = true\ntransactions = true\n"

func TestEveryRealBlockWithReceiptsProves(t *testing.T) {
	t.Parallel()
	chains := map[string]uint64{"arbitrum": 42161, "optimism": 10, "polygon": 137, "ropsten": 3, "hyperliquid": 999}
	recorded, bodies := map[string]int{}, 0
	for pattern, read := range map[string]func(Failer, string) *Block{"blocks/*/*": ReadBlock, "blocks-viem-shape/*/*": viemBlock, "rlp-mainnet/*": rlpBlock} {
		for _, file := range Corpus(t, pattern) {
			b := read(t, file)
			r, err := proveReal(t, b, max(1, chains[filepath.Base(filepath.Dir(file))]), readsBodies)
			if err != nil || r.Status != reports.Pass || !strings.Contains(text(t, r), "1 headers hash and link") {
				t.Errorf("%s: %v\n%s", file, err, regexp.MustCompile(`(FAIL|UNCLEAR).*`).FindAllString(text(t, cmp.Or(r, reports.New(""))), -1))
				continue
			}
			bodies += strings.Count(text(t, r), "receipts of 1 blocks match")
			for _, row := range r.Tables[1].Rows {
				if row[1] != "proven" {
					recorded[row[0]+": "+row[2]]++
				}
			}
		}
	}
	t.Log(bodies, "blocks had their receipts checked; only recorded:", recorded)
	for columns := range recorded {
		if !regexp.MustCompile(`^(blocks: size|transactions: (type|nonce|gas_price|max_\w+|, )+)$`).MatchString(columns) || bodies < 30 {
			t.Error(columns)
		}
	}
}

func TestTheFeesInRealReceiptsAreProvenWhereTheyAreFixed(t *testing.T) {
	t.Parallel()
	cases := []struct {
		pattern  string
		read     func(Failer, string) *Block
		chainID  uint64
		recorded string
	}{
		{pattern: "blocks-viem-shape/mainnet/19539214*", read: viemBlock, chainID: 1},
		{pattern: "blocks/optimism/*", read: ReadBlock, chainID: 10, recorded: "l1_fee, l1_gas_used, l1_gas_price"},
		{pattern: "blocks/arbitrum/*", read: ReadBlock, chainID: 42161, recorded: "effective_gas_price, gas_used_for_l1"},
	}

	for _, c := range cases {
		r := Must(proveReal(t, c.read(t, Corpus(t, c.pattern)[0]), c.chainID, "[extract]\nblocks = true\nreceipts = true\n"))(t)
		passes(t, r)

		recorded := ""
		for _, row := range r.Tables[1].Rows {
			if row[1] != "proven" {
				recorded += row[2]
			}
		}
		if recorded != c.recorded {
			t.Errorf("%s: only recorded: %s", c.pattern, recorded)
		}
	}
}

func TestChainsWithRulesOfTheirOwnAreNeverProven(t *testing.T) {
	t.Parallel()
	for _, file := range Corpus(t, "blocks-nonstandard/*/*") {
		if _, err := proveReal(t, ReadBlock(t, file), 25, ""); !errors.Is(err, proof.ErrUnknownRules) || errors.Is(err, proof.ErrWrong) {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestHeadersAndBodiesOfEveryForkProve(t *testing.T) {
	t.Parallel()
	for _, file := range Corpus(t, "blocks-no-receipts/*/*") {
		b := ReadBlock(t, file)
		chainID := map[string]uint64{"mainnet": 1, "gnosis": 100, "sepolia": 11155111}[filepath.Base(filepath.Dir(file))]
		server := httptest.NewServer(&Node{ChainID: chainID, Blocks: []*Block{b}})
		n := Must(nest.Load(nest.Bundle{"nest.toml": fmt.Sprintf("[nest]\nname = \"b\"\nchain = \"b\"\nchain_id = %d\n%s", chainID, readsBodies)}))(t)
		_, _, err := proving(t, n, nil, func(o *live.Options) { o.From, o.Settings.Endpoints = &b.Number, []string{server.URL} })
		if server.Close(); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestAStateSyncLogIsKeptAndListed(t *testing.T) {
	t.Parallel()
	b := ReadBlock(t, Corpus(t, "blocks/polygon/9013760*")[0])
	log := asObject(t, b.Logs[0])
	log["topics"], log["data"] = []any{common.Hash(topicOf("Transfer(address,address,uint256)")), common.Hash{}, common.Hash{1}}, common.Hash{2}
	tx := crypto.Keccak256Hash(binary.BigEndian.AppendUint64([]byte("matic-bor-receipt-"), b.Number), common.FromHex(b.Hash))
	maps.Copy(log, object{"transactionHash": tx, "transactionIndex": "0x4", "logIndex": "0xa"})
	b.Logs = append(b.Logs, Must(json.Marshal(log))(t))
	r := Must(proveReal(t, b, 137, ""))(t)
	if passes(t, r); !strings.Contains(text(t, r), "state-sync log in block 9013760, log 10") || !strings.Contains(text(t, r), "proven, but for the logs listed") {
		t.Error(text(t, r))
	}
	// On any other chain the same log is a provider's invention.
	if r = Must(proveReal(t, b, 1, ""))(t); strings.Contains(text(t, r), "state-sync") {
		t.Error(text(t, r))
	}
}

// startSpecificationNode serves the chain of the JSON-RPC specification's tests from go-ethereum.
func startSpecificationNode(t *testing.T) (url string, blocks []*types.Block) {
	dir := filepath.Dir(Corpus(t, "execution-apis/genesis.json")[0])
	stack, config := Must(node.New(&node.Config{HTTPHost: "127.0.0.1", HTTPModules: []string{"eth"}, P2P: p2p.Config{NoDiscovery: true}}))(t), ethconfig.Defaults
	config.Genesis, config.NoPruning, config.SyncMode, config.LogNoHistory = ReadJSON[*core.Genesis](t, dir+"/genesis.json"), true, ethconfig.FullSync, true
	backend := Must(eth.New(stack, &config))(t)
	stack.RegisterAPIs([]gethrpc.API{{Namespace: "eth", Service: filters.NewFilterAPI(filters.NewFilterSystem(backend.APIBackend, filters.Config{}))}})
	var head *types.Block
	for stream := rlp.NewStream(bytes.NewReader(ReadFile(t, dir+"/chain.rlp")), 0); ; blocks = append(blocks, head) {
		block := new(types.Block)
		if err := stream.Decode(block); errors.Is(err, io.EOF) {
			break
		}
		head = block
	}
	Must(backend.BlockChain().InsertChain(blocks))(t)
	backend.BlockChain().SetFinalized(head.Header())
	Check(t, stack.Start())
	t.Cleanup(func() { Check(t, stack.Close()) })
	return stack.HTTPEndpoint(), blocks
}

func TestTheSpecificationsChainProvesFromARealNode(t *testing.T) {
	t.Parallel()
	url, blocks := startSpecificationNode(t)
	// Its contracts log no standard event, so it is the calls to them that have every receipt checked.
	files := nest.Bundle{"f.json": `[{"type":"function","name":"f","inputs":[]}]`, "nest.toml": "[nest]\nname = \"spec\"\nchain = \"spec\"\nchain_id = 3503995874084926\n" + readsBodies + "top_level_calls = true\n"}
	for _, block := range blocks {
		for _, tx := range block.Transactions() {
			if to := tx.To(); to != nil && !strings.Contains(files["nest.toml"], to.Hex()) {
				files["nest.toml"] += fmt.Sprintf("[[contracts]]\nalias = \"c%s\"\naddress = \"%[1]s\"\nabi = \"f.json\"\n", to.Hex())
			}
		}
	}
	n, head := Must(nest.Load(files))(t), blocks[len(blocks)-1]
	_, tape, err := proving(t, n, http.DefaultTransport, func(o *live.Options) { o.Settings.Endpoints = []string{url} })
	Check(t, err)
	r := auditOf(t, replayRun(t, tape).Tape, new(head.Hash()), true)
	if passes(t, r); !regexp.MustCompile(fmt.Sprintf(`%d headers hash and link.* of [45]\d blocks`, head.NumberU64()+1)).MatchString(text(t, r)) {
		t.Error(text(t, r))
	}
}
