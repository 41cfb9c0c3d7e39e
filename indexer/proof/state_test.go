package proof

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/big"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/evm"
)

// keyOf returns the account and the slots that an answer to eth_getProof is about.
func keyOf(answer object) Key {
	key := Key{Address: *answer.address("address")}
	for _, text := range answer.list("storageProof") {
		key.Slots = append(key.Slots, *parseObject(text, answer.err).word("key"))
	}
	return key
}

func TestRealStateProofsVerify(t *testing.T) {
	t.Parallel()
	for _, path := range testkit.Corpus(t, "state-proofs/*[0-9].json.gz") {
		file := testkit.ReadJSON[struct{ Block, Proof json.RawMessage }](t, path)
		b := testkit.Must(Header(file.Block, readBlock(file.Block), 1))(t)
		answer := parseObject(file.Proof, new(error))
		key := keyOf(answer)

		account := testkit.Must(b.Account(key, file.Proof))(t)
		codeHash, _ := account.CodeHash()
		if account.fields.Balance.Bytes32() != *answer.word("balance") || codeHash != answer.hash("codeHash") {
			t.Errorf("%s: %+v", path, account.fields)
		}

		nodes := answer.list("accountProof")
		for i, text := range answer.list("storageProof") {
			slot := parseObject(text, answer.err)
			if got := account.storage[key.Slots[i]]; got != *slot.word("value") {
				t.Errorf("%s: slot %s holds %s", path, key.Slots[i], got)
			}
			nodes = append(nodes, slot.list("proof")...)
		}
		testkit.Check(t, *answer.err)

		for i, node := range nodes {
			changed := bytes.Clone(node)
			changed[len(changed)/2] = map[bool]byte{true: '2', false: '1'}[changed[len(changed)/2] == '1']
			if _, err := b.Account(key, bytes.ReplaceAll(file.Proof, node, changed)); !errors.Is(err, ErrWrong) {
				t.Errorf("%s: with node %d changed: %v", path, i, err)
			}
		}
	}
}

func TestARealCallOfUSDCRunsThroughItsProxy(t *testing.T) {
	t.Parallel()
	file := testkit.ReadJSON[struct {
		Call struct {
			To   evm.Address
			Data hexutil.Bytes
		}
		Number hexutil.Uint64 `json:"block_number"`
		Result hexutil.Bytes  `json:"expected_result"`
		Proofs []json.RawMessage
		Code   map[evm.Address]hexutil.Bytes
	}](t, testkit.Corpus(t, "state-proofs/usdc-balance-of-call.json.gz")[0])

	answers := map[evm.Address][]byte{}
	for _, text := range file.Proofs {
		answers[keyOf(parseObject(text, new(error))).Address] = text
	}

	// The file has no header. The state root is the hash of the first node, and the block is the first day of Prague.
	first := parseObject(file.Proofs[0], new(error))
	b := newBlock(evm.Block{Number: uint64(file.Number), Time: 1_746_620_000}, 1)
	b.stateRoot = crypto.Keccak256Hash(first.decodeHex("node", first.list("accountProof")[0], anySize))

	// The state is loaded only as far as the runs ask for it.
	state := NewState(b)
	call := evm.Call{Block: b.Number, To: file.Call.To, Data: string(file.Call.Data)}
	for range 8 {
		lacking := Keys{}
		run := state.Run(call, lacking)
		if !run.Lacked {
			if run.Doubt != "" || !bytes.Equal(run.Result.Data, file.Result) || new(big.Int).SetBytes(file.Result).Sign() == 0 {
				t.Errorf("%+v", run)
			}
			return
		}

		for _, key := range state.Lacking(lacking, 100) {
			account := testkit.Must(b.Account(key, answers[key.Address]))(t)
			testkit.Check(t, b.CheckCode(account, file.Code[key.Address]))
			if err := b.CheckCode(account, common.FromHex("0x00")); !errors.Is(err, ErrWrong) {
				t.Errorf("other code gives %v", err)
			}
			state.Add(account, file.Code[key.Address])
		}
	}
	t.Error("the call still lacks state")
}
