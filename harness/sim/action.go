package sim

import (
	"encoding/binary"
	"math/big"
	"sync"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"
)

// action is a transaction as a workload means it.
type action struct {
	sender   int // an index into the accounts
	to       common.Address
	input    []byte
	reverted bool
	events   []event
}

// event is a log as a workload means it.
type event struct {
	*eventType
	emitter common.Address
	args    []uint256.Int
	// table is where a nest of the workload must put it; empty if nowhere.
	table string
	// dirty sets bits above the first address, and short drops the data.
	dirty, short bool
	// data, if set, is all of its data, and text what a table should make of that.
	data []byte
	text string
}

type eventType struct {
	name   string
	params []param
	topic  common.Hash
}

type param struct {
	name, kind string
	indexed    bool
}

func newEventType(name string, params ...param) *eventType {
	signature := name + "("
	for _, p := range params {
		signature += p.kind + ","
	}
	return &eventType{name, params, crypto.Keccak256Hash([]byte(signature[:len(signature)-1] + ")"))}
}

func (e event) log() *types.Log {
	log := &types.Log{Address: e.emitter, Topics: append(make([]common.Hash, 0, 4), e.topic), Data: append([]byte{}, e.data...)}
	for i, p := range e.params[:len(e.args)] {
		word := e.args[i].Bytes32()
		if e.dirty && i == 0 {
			word[3] = 0xd1
		}
		if p.indexed {
			log.Topics = append(log.Topics, word)
		} else if !e.short {
			log.Data = append(log.Data, word[:]...)
		}
	}
	return log
}

// values spells out the arguments as a table should hold them.
func (e event) values(row map[string]string) {
	for i, p := range e.params {
		if p.kind == "string" {
			row[p.name] = e.text
		} else if address := e.args[i].Bytes20(); p.kind == "address" {
			row[p.name] = hexutil.Encode(address[:])
		} else {
			row[p.name] = e.args[i].Dec()
		}
	}
}

func word(address common.Address) (w uint256.Int) { return *w.SetBytes20(address[:]) }

// address makes up the nth address of a kind.
func (c *Chain) address(kind string, n uint64) (address common.Address) {
	state := mix(c.Seed) ^ mix(n)
	for _, letter := range kind {
		state = mix(state + uint64(letter))
	}
	var raw [24]byte
	for i := range 3 {
		state = mix(state)
		binary.BigEndian.PutUint64(raw[8*i:], state)
	}
	return common.Address(raw[:20])
}

// The accounts that send transactions have the private keys 1, 2, 3 and so on.
const accounts = 64

var (
	signer = types.NewLondonSigner(big.NewInt(ChainID))
	order  = uint256.MustFromBig(crypto.S256().Params().N)

	senders = sync.OnceValue(func() (all [accounts]common.Address) {
		for i := range all {
			key, err := crypto.ToECDSA(common.LeftPadBytes([]byte{byte(i + 1)}, 32))
			if err != nil {
				panic(err)
			}
			all[i] = crypto.PubkeyToAddress(key.PublicKey)
		}
		return all
	})
	generatorX = uint256.MustFromBig(crypto.S256().Params().Gx)
)

// sign makes a real signature with the nonce k = 1, which costs one
// multiplication instead of fifty microseconds. It gives the key away; the keys
// are no secret.
func (a action) sign(block, salt uint64, index int) *types.Transaction {
	unsigned := &types.DynamicFeeTx{
		ChainID: big.NewInt(ChainID), Nonce: block<<16 | uint64(index) | salt<<48, GasTipCap: big.NewInt(1_000_000_000), GasFeeCap: big.NewInt(2 * baseFee),
		Gas: 300_000, To: &a.to, Value: new(big.Int), Data: a.input,
	}
	var s, hash uint256.Int
	hash.SetBytes(signer.Hash(types.NewTx(unsigned)).Bytes())
	s.AddMod(s.MulMod(generatorX, uint256.NewInt(uint64(a.sender+1)), order), &hash, order)
	unsigned.V = new(big.Int) // the generator's y is even
	if low := new(uint256.Int).Sub(order, &s); low.Lt(&s) {
		s, unsigned.V = *low, big.NewInt(1)
	}
	unsigned.R, unsigned.S = generatorX.ToBig(), s.ToBig()
	return types.NewTx(unsigned)
}
