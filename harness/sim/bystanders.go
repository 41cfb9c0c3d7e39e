package sim

import (
	"encoding/binary"
	"slices"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"
)

// ping is the event of the bystanders. No nest of a workload selects it.
var ping = newEventType("Ping", indexed("subject", "bytes32"))

const (
	busyBystanders = 8
	// falseBloomPercent is about how often a mainnet block's bloom wrongly suggests a given address.
	falseBloomPercent = 7
)

// addBystanders adds to three blocks in four a log of a contract that logs all
// the time, and one of a contract that logs in this block alone.
func (m *blockMaker) addBystanders() {
	if m.random.IntN(4) == 0 {
		return
	}

	subject := *uint256.NewInt(m.number)
	busy := m.chain.address("bystander", m.random.Uint64N(busyBystanders))
	events := []event{emit(ping, busy, "", subject), emit(ping, m.chain.rareBystander(m.number), "", subject)}

	// This log puts the address and the topic of a wanted log into the bloom.
	if m.random.IntN(100) < falseBloomPercent {
		contract, wanted := m.chain.mainContract()
		events = append(events, emit(ping, contract, "", *new(uint256.Int).SetBytes(wanted.topic[:])))
	}
	m.send(busy, nil, events...)
}

// mainContract returns the contract that the workload is about, and its event.
func (c *Chain) mainContract() (common.Address, *eventType) {
	if c.Workload == Uniswap {
		return c.address("factory", 0), pairCreated
	}
	return c.Token(), transfer
}

// rareBystander is the contract that logs only in one block. Its address ends with the block's number.
func (c *Chain) rareBystander(block uint64) common.Address {
	address := c.address("rare bystander", block)
	binary.BigEndian.PutUint64(address[12:], block)
	return address
}

func (c *Chain) isRareBystander(address common.Address) bool {
	return address == c.rareBystander(binary.BigEndian.Uint64(address[12:]))
}

// bystanderBlocks returns, in order, the blocks in which a bystander's log may
// pass a filter. If that may happen in any block, it says so instead.
func (c *Chain) bystanderBlocks(f *filter) (blocks []uint64, anywhere bool) {
	if !c.Bystanders || len(f.Topics) > 0 && !f.Topics[0].admits(ping.topic) {
		return nil, false
	}

	// A subject is the number of its block, as a rule.
	if len(f.Topics) > 1 && len(f.Topics[1]) == 1 {
		for subject := range f.Topics[1] {
			if number := subject.Big(); number.IsUint64() {
				return []uint64{number.Uint64()}, false
			}
		}
	}

	contract, _ := c.mainContract()
	if f.Address.admits(contract) {
		return nil, true
	}
	for n := range uint64(busyBystanders) {
		if f.Address.admits(c.address("bystander", n)) {
			return nil, true
		}
	}

	for address := range f.Address {
		if c.isRareBystander(address) {
			blocks = append(blocks, binary.BigEndian.Uint64(address[12:]))
		}
	}
	slices.Sort(blocks)
	return blocks, false
}
