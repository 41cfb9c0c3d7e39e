package proof

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/rlp"

	"github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/evm"
)

// The blocks in this file are synthetic. Each spells out its own encoding, in the order that
// its chain's source has, and so shares nothing with the package's tables.

// pair is a field's name in JSON, and its value. One with no name is hashed but not shown.
type pair struct {
	name  string
	value any
}

type jsonObject = map[string]any

func spell(pairs []pair) (values []any, shown jsonObject) {
	shown = jsonObject{}
	for _, p := range pairs {
		switch v := p.value.(type) {
		case int:
			values = append(values, uint64(v))
			shown[p.name] = hexutil.Uint64(v)
		case *big.Int:
			values = append(values, v)
			shown[p.name] = (*hexutil.Big)(v)
		case []byte:
			values = append(values, v)
			shown[p.name] = hexutil.Bytes(v)
		default:
			values = append(values, v)
			shown[p.name] = v
		}
	}
	delete(shown, "")
	return values, shown
}

// specimen describes a block with one transaction.
type specimen struct {
	chainID, number uint64
	headerEnd       []pair
	kind            byte
	tx              []pair
	signed          bool
	// shown is what nodes add to the transaction's JSON.
	shown      jsonObject
	receiptEnd []pair
}

var (
	alice  = common.Address{0xa1}
	bob    = common.Address{0xb0}
	signer = crypto.ToECDSAUnsafe(common.LeftPadBytes([]byte{9}, 32))

	london = []pair{{"baseFeePerGas", 7}}
	blobs  = []pair{{"blobGasUsed", 0}, {"excessBlobGas", 0}, {"parentBeaconBlockRoot", common.Hash{}}}
	prague = slices.Concat(london, []pair{{"withdrawalsRoot", types.EmptyWithdrawalsHash}}, blobs, []pair{{"requestsHash", types.EmptyRequestsHash}})
	// isthmus has a storage root in the place of the withdrawals' root.
	isthmus = slices.Concat(london, []pair{{"withdrawalsRoot", common.Hash{5}}}, prague[2:])
	granite = slices.Concat([]pair{{"extDataHash", common.Hash{6}}}, london, []pair{{"extDataGasUsed", 0}, {"blockGasCost", 3}},
		blobs, []pair{{"timestampMilliseconds", 1000_250}, {"minDelayExcess", 8}})

	plainTx = []pair{
		{"chainId", 1}, {"nonce", 4}, {"maxPriorityFeePerGas", 2}, {"maxFeePerGas", 20}, {"gas", 90_000},
		{"to", bob}, {"value", 5}, {"input", []byte{1, 2}}, {"accessList", []any{}},
	}
	depositTx = []pair{
		{"sourceHash", common.Hash{3}}, {"from", alice}, {"to", bob}, {"mint", 0}, {"value", 5}, {"gas", 90_000}, {"isSystemTx", false}, {"input", []byte{1}},
	}
)

func plainBlock(chainID uint64, headerEnd []pair) specimen {
	return specimen{chainID: chainID, number: 200_000_000, headerEnd: headerEnd, kind: 2, tx: plainTx, signed: true, shown: jsonObject{"gasPrice": "0x9"}}
}

// answers is what a node says of a specimen.
type answers struct {
	block, tx, receipt jsonObject
	rawTx              []byte
}

func (s specimen) answers(t *testing.T) answers {
	typed := func(values []any) []byte {
		return append([]byte{s.kind}, testkit.Must(rlp.EncodeToBytes(values))(t)...)
	}

	pairs := s.tx
	if s.signed {
		unsigned, _ := spell(pairs)
		signature := testkit.Must(crypto.Sign(crypto.Keccak256(typed(unsigned)), signer))(t)
		r, sigS := new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:64])
		pairs = slices.Concat(pairs, []pair{{"v", int(signature[64])}, {"r", r}, {"s", sigS}})
	}
	txValues, tx := spell(pairs)
	rawTx := typed(txValues)
	maps.Copy(tx, s.shown)
	maps.Copy(tx, jsonObject{"hash": crypto.Keccak256Hash(rawTx), "type": hexutil.Uint64(s.kind)})
	if s.signed {
		tx["from"] = crypto.PubkeyToAddress(signer.PublicKey)
	}

	receiptValues, receipt := spell(slices.Concat(
		[]pair{{"status", 1}, {"cumulativeGasUsed", 21_000}, {"logsBloom", types.Bloom{}}, {"logs", []any{}}}, s.receiptEnd))
	receipt["transactionHash"] = tx["hash"]

	header, block := spell(slices.Concat([]pair{
		{"parentHash", common.Hash{1}}, {"sha3Uncles", types.EmptyUncleHash}, {"miner", alice}, {"stateRoot", common.Hash{2}},
		{"transactionsRoot", leaves{rawTx}.root()}, {"receiptsRoot", leaves{typed(receiptValues)}.root()}, {"logsBloom", types.Bloom{}},
		{"difficulty", 0}, {"number", int(s.number)}, {"gasLimit", 1_000_000}, {"gasUsed", 21_000}, {"timestamp", 1000},
		{"extraData", []byte{}}, {"mixHash", common.Hash{}}, {"nonce", types.BlockNonce{}},
	}, s.headerEnd))

	whole := []any{header, [][]byte{rawTx}, []any{}}
	if block["withdrawalsRoot"] != nil {
		whole = append(whole, []any{})
	}
	block["hash"] = crypto.Keccak256Hash(testkit.Must(rlp.EncodeToBytes(header))(t))
	block["size"] = hexutil.Uint64(len(testkit.Must(rlp.EncodeToBytes(whole))(t)))
	block["transactions"] = []any{tx}
	return answers{block: block, tx: tx, receipt: receipt, rawTx: rawTx}
}

// readBlock reads a block's JSON as the indexer does.
func readBlock(text []byte) evm.Block {
	o := parseObject(text, new(error))
	word := func(o object, key string) *evm.Word {
		if !o.has(key) {
			return nil
		}
		return o.word(key)
	}

	block := evm.Block{
		Number: o.uint("number"), Time: o.uint("timestamp"), Hash: o.hash("hash"), Parent: o.hash("parentHash"), Miner: o.address("miner"),
		GasUsed: new(o.uint("gasUsed")), GasLimit: new(o.uint("gasLimit")), Size: new(o.uint("size")), BaseFee: word(o, "baseFeePerGas"),
	}
	for i, text := range o.list("transactions") {
		tx := parseObject(text, o.err)
		block.Transactions = append(block.Transactions, evm.Transaction{
			Hash: tx.hash("hash"), Index: uint64(i), From: tx.address("from"), To: tx.optionalAddress("to"), Input: tx.bytes("input", anySize),
			Type: new(tx.uint("type")), Gas: new(tx.uint("gas")), Nonce: word(tx, "nonce"), Value: word(tx, "value"),
			GasPrice: word(tx, "gasPrice"), MaxFee: word(tx, "maxFeePerGas"), MaxPriority: word(tx, "maxPriorityFeePerGas"),
		})
	}
	return block
}

func (a answers) prove(t *testing.T, chainID uint64) (*Block, Outcome, error) {
	text := testkit.Must(json.Marshal(a.block))(t)
	b, err := Body(text, readBlock(text), chainID, func(*evm.Transaction) bool { return true })
	if err != nil {
		return nil, Outcome{}, err
	}
	if _, lacks := b.Lacks(); lacks {
		if err := b.Supply(a.rawTx); err != nil {
			return nil, Outcome{}, err
		}
	}

	outcome, err := b.Receipts([][]byte{testkit.Must(json.Marshal(a.receipt))(t)}, func(*evm.Log) bool { return true })
	return b, outcome, err
}

func TestEachChainsOwnEncodingsProve(t *testing.T) {
	t.Parallel()
	celo := plainBlock(42220, isthmus)
	celo.kind = 0x7b
	celo.tx = slices.Concat(plainTx, []pair{{"feeCurrency", alice}})
	celo.receiptEnd = []pair{{"baseFee", 11}}

	cases := map[string]struct {
		specimen
		recorded []string
		// onForgery is what a changed transaction or receipt ends in.
		onForgery error
	}{
		"BSC":                 {specimen: plainBlock(56, prague), onForgery: ErrWrong},
		"Avalanche":           {specimen: plainBlock(43114, granite), onForgery: ErrWrong},
		"Base since Isthmus":  {specimen: plainBlock(8453, isthmus), onForgery: ErrWrong},
		"an unlisted chain":   {specimen: plainBlock(999_999, prague), onForgery: ErrUnknownRules},
		"Celo's fee currency": {specimen: celo, recorded: []string{"transactions.gas_price"}, onForgery: ErrUnknownRules},
		"an OP deposit": {
			specimen: specimen{
				chainID: 10, number: 150_000_000, headerEnd: isthmus, kind: 0x7e, tx: depositTx, shown: jsonObject{"gasPrice": "0x0", "nonce": "0x3"},
				receiptEnd: []pair{{"depositNonce", 3}, {"depositReceiptVersion", 1}},
			},
			recorded:  []string{"transactions.nonce"},
			onForgery: ErrWrong,
		},
		"Arbitrum's unsigned transaction": {
			specimen: specimen{chainID: 42161, number: 150_000_000, headerEnd: london, kind: 0x65, tx: []pair{
				{"chainId", 42161}, {"from", alice}, {"nonce", 4}, {"gasPrice", 20}, {"gas", 90_000}, {"to", bob}, {"value", 5}, {"input", []byte{1}},
			}},
			onForgery: ErrWrong,
		},
		"Polygon's state sync": {
			specimen: specimen{
				chainID: 137, number: 90_000_000, headerEnd: london, kind: 0x7f,
				tx:    []pair{{"", []any{uint64(1), bob, []byte{1}, common.Hash{4}}}},
				shown: jsonObject{"from": common.Address{}, "to": common.Address{}, "input": "0x", "gas": "0x0", "gasPrice": "0x0", "nonce": "0x0", "value": "0x0"},
			},
			onForgery: ErrUnknownRules,
		},
	}

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			b, outcome, err := c.answers(t).prove(t, c.chainID)
			testkit.Check(t, err)
			if !slices.Equal(b.Recorded, c.recorded) || outcome.Receipts[0].GasUsed != 21_000 {
				t.Errorf("only recorded: %v, with receipts %+v", b.Recorded, outcome.Receipts)
			}

			forgeries := map[string]func(*answers){
				"hash":   func(a *answers) { a.tx["hash"] = common.Hash{7} },
				"status": func(a *answers) { a.receipt["status"] = "0x0" },
			}
			for what, forge := range forgeries {
				a := c.answers(t)
				forge(&a)
				if _, _, err := a.prove(t, c.chainID); !errors.Is(err, c.onForgery) {
					t.Errorf("a changed %s gives %v", what, err)
				}
			}
		})
	}
}

func TestHonestBlocksWithUnknownTypesAndFieldsAreNeverWrong(t *testing.T) {
	t.Parallel()
	const scroll = 534352
	added := []pair{{"fromTheNextFork", 1}}

	changes := map[string]func(*specimen){
		"a new header field":      func(s *specimen) { s.headerEnd = slices.Concat(s.headerEnd, added) },
		"a new transaction field": func(s *specimen) { s.tx = slices.Concat(s.tx, added) },
		"a new receipt field":     func(s *specimen) { s.receiptEnd = added },
		"a new type":              func(s *specimen) { s.kind = 0x50 },
		"a header that skips a field": func(s *specimen) {
			s.headerEnd = slices.Concat(london, []pair{{"slotNumber", 1}})
		},
		"Scroll's use of 0x7e": func(s *specimen) {
			s.kind = 0x7e
			s.signed = false
			s.tx = []pair{{"queueIndex", 1}, {"gas", 90_000}, {"to", bob}, {"value", 5}, {"input", []byte{1}}, {"sender", alice}}
			s.shown = jsonObject{"from": alice}
		},
	}

	for _, chainID := range append(slices.Collect(maps.Keys(chains)), scroll) {
		usual := plainBlock(chainID, prague)
		if hasField(chainAt(chainID, usual.number).headerEnd, "extDataHash") {
			usual.headerEnd = granite
		}
		if _, _, err := usual.answers(t).prove(t, chainID); err != nil {
			t.Fatalf("chain %d: %v", chainID, err)
		}

		for name, change := range changes {
			s := usual
			change(&s)
			if _, _, err := s.answers(t).prove(t, chainID); !errors.Is(err, ErrUnknownRules) || errors.Is(err, ErrWrong) {
				t.Errorf("%s on chain %d gives %v", name, chainID, err)
			}
		}
	}
}

func TestAnHonestNodesDialectProves(t *testing.T) {
	t.Parallel()
	s := plainBlock(1, prague)
	s.tx = slices.Clone(plainTx)
	s.tx[slices.IndexFunc(s.tx, func(p pair) bool { return p.name == "input" })].value = []byte{}

	a := s.answers(t)
	a.block["miner"] = "xdc" + alice.Hex()[2:]
	a.block["mixHash"] = "0x0"
	a.block["parentBeaconBlockRoot"] = "0x"
	a.tx["to"] = "xdc" + bob.Hex()[2:]
	a.tx["input"] = "0x0"

	_, _, err := a.prove(t, s.chainID)
	testkit.Check(t, err)
}

func TestAChainsRulesHoldOnlyFromItsFirstKnownBlock(t *testing.T) {
	t.Parallel()
	for number, want := range map[uint64]error{31_056_499: ErrUnknownRules, 31_056_500: ErrWrong} {
		s := plainBlock(42220, isthmus)
		s.number = number
		a := s.answers(t)
		a.block["timestamp"] = "0x1"

		_, _, err := a.prove(t, s.chainID)
		testkit.WantError(t, err, fmt.Sprint("block ", number))
		if !errors.Is(err, want) {
			t.Error(err)
		}
	}
}

func TestStateSyncLogsLieOutsideTheRootOnlyBeforeMadhugiri(t *testing.T) {
	t.Parallel()
	for number, want := range map[uint64]bool{80_084_799: true, 80_084_800: false} {
		b := newBlock(evm.Block{Number: number, Hash: evm.Hash{1}}, 137)
		madeUp := crypto.Keccak256Hash([]byte("matic-bor-receipt-"), common.LeftPadBytes(new(big.Int).SetUint64(number).Bytes(), 8), b.Hash[:])
		if got := b.IsStateSync(&evm.Log{BlockHash: b.Hash, TxHash: madeUp}); got != want {
			t.Errorf("block %d: %t", number, got)
		}
	}
}
