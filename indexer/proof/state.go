package proof

import (
	"bytes"
	"maps"
	"slices"

	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/ethereum/go-ethereum/ethdb/memorydb"
	"github.com/ethereum/go-ethereum/rlp"
	"github.com/ethereum/go-ethereum/trie"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Key names an account, and some slots of its storage.
type Key struct {
	Address evm.Address
	Slots   []evm.Hash
}

// Keys is a set of accounts, each with a set of slots.
type Keys map[evm.Address]map[evm.Hash]bool

// Add puts an account, and some of its slots, in the set.
func (k Keys) Add(address evm.Address, slots ...evm.Hash) {
	if k[address] == nil {
		k[address] = map[evm.Hash]bool{}
	}
	for _, slot := range slots {
		k[address][slot] = true
	}
}

// Account is what the state root proves of an account.
type Account struct {
	address evm.Address
	// fields is nil if there is no such account.
	fields  *types.StateAccount
	storage map[evm.Hash]evm.Hash
	code    []byte
}

// CodeHash returns the hash of the account's code, if it has any.
func (a *Account) CodeHash() (hash evm.Hash, hasCode bool) {
	if a.fields == nil {
		return evm.Hash{}, false
	}

	hash = evm.Hash(a.fields.CodeHash)
	return hash, hash != types.EmptyCodeHash
}

func (a *Account) hasStorage() bool {
	return a.fields != nil && a.fields.Root != types.EmptyRootHash
}

// Account proves an account and its slots from the answer to eth_getProof. Only the nodes of the
// trie are read. The values that the answer gives beside them are never used.
func (b *Block) Account(key Key, text []byte) (*Account, error) {
	o := parseObject(text, new(error))
	nodes := memorydb.New()
	addNodes(nodes, o, "accountProof")
	for _, slotProof := range o.list("storageProof") {
		addNodes(nodes, parseObject(slotProof, o.err), "proof")
	}
	if *o.err != nil {
		return nil, b.stateMismatch(key.Address, "cannot be read: "+(*o.err).Error())
	}

	leaf, err := trie.VerifyProof(b.stateRoot, crypto.Keccak256(key.Address[:]), nodes)
	if err != nil {
		return nil, b.stateMismatch(key.Address, "does not lead from the stateRoot to that account")
	}

	account := &Account{address: key.Address, storage: map[evm.Hash]evm.Hash{}}
	if leaf == nil {
		return account, nil
	}
	account.fields = new(types.StateAccount)
	if rlp.DecodeBytes(leaf, account.fields) != nil || len(account.fields.CodeHash) != len(evm.Hash{}) {
		return nil, Unprovable(b.Number, "account %s is not encoded as Ethereum's are", key.Address)
	}
	if !account.hasStorage() {
		return account, nil
	}

	for _, slot := range key.Slots {
		value, proven := proveSlot(nodes, account.fields.Root, slot)
		if !proven {
			return nil, b.stateMismatch(key.Address, "does not lead to its slot "+slot.Hex())
		}
		account.storage[slot] = value
	}
	return account, nil
}

// addNodes files the nodes in a list under their hashes, so a changed node is simply never found.
func addNodes(nodes *memorydb.Database, o object, key string) {
	for _, text := range o.list(key) {
		node := o.decodeHex("a node", text, anySize)
		_ = nodes.Put(crypto.Keccak256(node), node) // It fails only once it is closed.
	}
}

func proveSlot(nodes *memorydb.Database, root, slot evm.Hash) (value evm.Hash, proven bool) {
	leaf, err := trie.VerifyProof(root, crypto.Keccak256(slot[:]), nodes)
	if err != nil || leaf == nil {
		return value, err == nil
	}

	content, _, err := rlp.SplitString(leaf)
	value.SetBytes(content)
	return value, err == nil
}

// stateMismatch is the error for a proof that fails. Only where the EVM is Ethereum's is the state sure to be in its kind of trie.
func (b *Block) stateMismatch(address evm.Address, problem string) error {
	if !b.chain.ethereumEVM {
		return Unprovable(b.Number, "the proof of %s %s", address, problem)
	}
	return Wrong(b.Number, "the proof of %s %s", address, problem)
}

// CheckCode holds a contract's code against its proven account.
func (b *Block) CheckCode(account *Account, code []byte) error {
	if hash, _ := account.CodeHash(); crypto.Keccak256Hash(code) != hash {
		return b.stateMismatch(account.address, "has the hash of other code than was given")
	}
	return nil
}

// entrySize is about the memory that a State takes for one account or slot.
const entrySize = 128

// State is the part of the state after a block that has been proven so far. All of the block's calls share it.
type State struct {
	Block *Block
	// Size is about the memory that it takes.
	Size int

	accounts map[evm.Address]*Account
}

// NewState returns a state of which nothing is known yet.
func NewState(b *Block) *State {
	return &State{Block: b, accounts: map[evm.Address]*Account{}}
}

// Has reports whether the state has an account, with its code.
func (s *State) Has(address evm.Address) bool { return s.accounts[address] != nil }

// Add takes a proven account. If the account is new to the state, code must be its checked code.
func (s *State) Add(account *Account, code []byte) {
	s.Size += entrySize * len(account.storage)
	if known := s.accounts[account.address]; known != nil {
		maps.Copy(known.storage, account.storage)
		return
	}

	account.code = code
	s.accounts[account.address] = account
	s.Size += entrySize + len(code)
}

// slot returns the value in a slot of an account that the state has.
func (s *State) slot(address evm.Address, slot evm.Hash) (value evm.Hash, known bool) {
	account := s.accounts[address]
	if account == nil {
		return value, false
	}

	value, known = account.storage[slot]
	return value, known || !account.hasStorage()
}

// Lacking returns, in order, those of the keys that the state lacks. An account with more than most slots comes in several parts.
func (s *State) Lacking(keys Keys, most int) []Key {
	var lacking []Key
	for _, address := range slices.SortedFunc(maps.Keys(keys), evm.Address.Cmp) {
		var slots []evm.Hash
		for slot := range keys[address] {
			if _, known := s.slot(address, slot); !known {
				slots = append(slots, slot)
			}
		}
		slices.SortFunc(slots, func(a, b evm.Hash) int { return bytes.Compare(a[:], b[:]) })

		if len(slots) == 0 && !s.Has(address) {
			lacking = append(lacking, Key{Address: address})
		}
		for part := range slices.Chunk(slots, most) {
			lacking = append(lacking, Key{Address: address, Slots: part})
		}
	}
	return lacking
}
