package sim

import (
	"math/big"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"
)

// action is a transaction as a workload means it.
type action struct {
	// sender is an index into the accounts.
	sender   int
	to       common.Address
	input    []byte
	reverted bool
	events   []event
}

// accounts is how many accounts send transactions. Their private keys are 1, 2, 3 and so on.
const accounts = 64

var senders = sync.OnceValue(func() (all [accounts]common.Address) {
	for i := range all {
		key := crypto.ToECDSAUnsafe(common.LeftPadBytes([]byte{byte(i + 1)}, 32))
		all[i] = crypto.PubkeyToAddress(key.PublicKey)
	}
	return all
})

var (
	signer     = types.NewLondonSigner(big.NewInt(ChainID))
	curveOrder = uint256.MustFromBig(crypto.S256().Params().N)
	generatorX = uint256.MustFromBig(crypto.S256().Params().Gx)
)

// sign makes a real signature with the ECDSA nonce k = 1, which costs one
// multiplication instead of fifty microseconds. That gives the key away, but
// the keys are no secret.
func (a action) sign(block, salt uint64, index int) *types.Transaction {
	tx := &types.DynamicFeeTx{
		ChainID:   big.NewInt(ChainID),
		Nonce:     block<<16 | uint64(index) | salt<<48,
		GasTipCap: big.NewInt(priorityFee),
		GasFeeCap: big.NewInt(2 * baseFee),
		Gas:       300_000,
		To:        &a.to,
		Value:     new(big.Int),
		Data:      a.input,
	}
	hash := new(uint256.Int).SetBytes(signer.Hash(types.NewTx(tx)).Bytes())
	key := uint256.NewInt(uint64(a.sender + 1))

	// With k = 1, r is the generator's x, and s is hash + r·key.
	s := new(uint256.Int).MulMod(generatorX, key, curveOrder)
	s.AddMod(s, hash, curveOrder)

	// The generator's y is even. Ethereum wants the lower of s and -s, and negating s flips that parity.
	tx.V = new(big.Int)
	if negated := new(uint256.Int).Sub(curveOrder, s); negated.Lt(s) {
		s = negated
		tx.V = big.NewInt(1)
	}
	tx.R = generatorX.ToBig()
	tx.S = s.ToBig()
	return types.NewTx(tx)
}
