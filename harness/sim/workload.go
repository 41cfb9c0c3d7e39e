package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"
)

var (
	transfer    = newEventType("Transfer", param{"from", "address", true}, param{"to", "address", true}, param{"value", "uint256", false})
	approval    = newEventType("Approval", param{"owner", "address", true}, param{"spender", "address", true}, param{"value", "uint256", false})
	nftTransfer = newEventType("Transfer", param{"from", "address", true}, param{"to", "address", true}, param{"tokenId", "uint256", true})

	named = newEventType("Named", param{"name", "string", false})

	factoryCreated = newEventType("FactoryCreated", param{"factory", "address", true})
	pairCreated    = newEventType("PairCreated", param{"token0", "address", true}, param{"token1", "address", true}, param{"pair", "address", false}, param{"count", "uint256", false})
	pairSync       = newEventType("Sync", param{"reserve0", "uint112", false}, param{"reserve1", "uint112", false})
	pairSwap       = newEventType("Swap", param{"sender", "address", true}, param{"amount0In", "uint256", false}, param{"amount1In", "uint256", false},
		param{"amount0Out", "uint256", false}, param{"amount1Out", "uint256", false}, param{"to", "address", true})
)

const holders = 200_000

// Token is the address of the chain's ERC-20.
func (c *Chain) Token() common.Address { return c.address("token", 0) }

// share is how many of total things have happened by the end of a block. Busy
// and quiet stretches alternate, and single blocks vary from none to double.
func (c *Chain) share(total, block uint64, salt uint64) uint64 {
	if block == 0 || block == c.Blocks {
		return total * block / c.Blocks
	}
	jitter := float64(mix(c.Seed^mix(block)^salt)>>11)/(1<<53) - 0.5
	x := (float64(block) + jitter) / float64(c.Blocks)
	const waves = 2 * math.Pi * 5
	return uint64(float64(total) * (x - float64(0.7*math.Sin(waves*x))/waves))
}

// popular picks one of n things so that the kth is about 1/k as likely as the first.
func popular(r *rand.Rand, n uint64) uint64 {
	limit := min(uint64(2)<<r.IntN(max(1, bitLen(n))), n)
	return limit/2 + r.Uint64N(limit-limit/2) - r.Uint64N(2)*min(1, limit/2)
}

func bitLen(n uint64) int { return uint256.NewInt(n).BitLen() }

// amount is spread evenly over magnitudes, often round, and now and then the maximum.
func amount(r *rand.Rand, bits uint) (v uint256.Int) {
	switch kind := r.IntN(1000); {
	case kind == 0:
		return *v.Rsh(v.SetAllOne(), 256-bits)
	case kind < 250:
		return *v.Mul(uint256.NewInt(1+r.Uint64N(5000)), uint256.NewInt(1e17))
	}
	v[0], v[1] = r.Uint64(), r.Uint64()
	return *v.Rsh(&v, 44+r.UintN(50))
}

// blockMaker writes the actions of one block.
type blockMaker struct {
	*Chain
	*rand.Rand
	number  uint64
	actions []action
}

func (c *Chain) actions(number uint64) []action {
	if number == 0 {
		return nil
	}
	m := &blockMaker{Chain: c, Rand: c.random(number), number: number}
	events := c.share(c.Events, number, 1) - c.share(c.Events, number-1, 1)
	switch c.Workload {
	case ERC20:
		m.transfers(events)
	case Uniswap:
		m.exchange(events)
	case QoS:
		m.postFeed()
	case Mixed, Everything:
		m.transfers(events / 2)
		m.exchange(events - events/2)
		m.distractions()
		if n := m.pairsBy(number) - 1; m.pair(n) != m.address("pair", n) { // a child of a fork that lost is none
			orphan := m.swap(n, "")
			orphan.emitter = m.address("pair", n)
			m.send(orphan.emitter, nil, orphan)
		}
	}
	if c.Workload == Everything && m.IntN(4) == 0 {
		m.postNote()
	}
	if c.Strings {
		m.name()
	}
	return m.actions
}

// name logs a string in each of the odd ways in turn.
func (m *blockMaker) name() {
	raw, offset := []string{"a\x00b", "caf\xe9", "unpadded", "lost"}[m.number%4], []uint64{32, 32, 32, 1 << 40}[m.number%4]
	table := "logs_raw"
	if offset == 32 {
		table = "names__named"
	}
	e := emit(named, m.address("names", 0), table)
	e.data, e.text = slices.Concat(uint256.NewInt(offset).PaddedBytes(32), uint256.NewInt(uint64(len(raw))).PaddedBytes(32), []byte(raw)), strings.ToValidUTF8(raw, "\uFFFD")
	if raw != "unpadded" {
		e.data = common.RightPadBytes(e.data, 96)
	}
	m.send(e.emitter, nil, e)
}

func (m *blockMaker) holder() uint256.Int { return word(m.address("holder", popular(m.Rand, holders))) }

func (m *blockMaker) send(to common.Address, input []byte, events ...event) {
	m.actions = append(m.actions, action{sender: m.IntN(accounts), to: to, input: input, events: events})
}

func emit(t *eventType, emitter common.Address, table string, args ...uint256.Int) event {
	return event{eventType: t, emitter: emitter, table: table, args: args}
}

var transferSelector = []byte{0xa9, 0x05, 0x9c, 0xbb}

// transfers makes n Transfer logs: most alone in a call to the token, the rest a few at a time by a router.
func (m *blockMaker) transfers(n uint64) {
	for token := m.Token(); n > 0; {
		events := make([]event, min(n, []uint64{1, 1, 1, 1, 2, 3}[m.IntN(6)]))
		for i := range events {
			events[i] = emit(transfer, token, "token__transfer", m.holder(), m.holder(), amount(m.Rand, 256))
		}
		if n -= uint64(len(events)); len(events) > 1 {
			m.send(m.address("router", 0), nil, events...)
			continue
		}
		to, value := events[0].args[1].Bytes32(), events[0].args[2].Bytes32()
		m.send(token, append(append(transferSelector[:4:4], to[:]...), value[:]...), events...)
	}
}

// pairsBy is how many pairs exist at the end of a block. The first is there from block 1.
func (c *Chain) pairsBy(block uint64) uint64 {
	return min(block, 1) + c.share(c.Pairs-1, block, 2)
}

// pairsPerFactory is how many pairs each factory of the mixed workload creates.
const pairsPerFactory = 8

func (m *blockMaker) exchange(swaps uint64) {
	pairs := m.pairsBy(m.number)
	for n := m.pairsBy(m.number - 1); n < pairs; n++ {
		m.createPair(n)
	}
	for range swaps {
		// The newest pairs trade as well as the oldest.
		n := popular(m.Rand, pairs)
		if m.IntN(3) == 0 {
			n = pairs - 1 - n
		}
		m.send(m.address("router", 0), nil, m.sync(n, "pair__sync"), m.swap(n, "pair__swap"))
	}
}

// createPair has the pair log before the factory announces it, as constructors do.
func (m *blockMaker) createPair(n uint64) {
	factory, events := m.address("factory", 0), []event{m.sync(n, "pair__sync")}
	if m.Workload != Uniswap {
		factory = m.address("factory", n/pairsPerFactory)
	}
	tokens := [2]uint256.Int{word(m.address("token", 1+popular(m.Rand, 8))), word(m.address("token", 10+n))}
	events = append(events, emit(pairCreated, factory, "factory__pair_created", tokens[0], tokens[1], word(m.pair(n)), *uint256.NewInt(n + 1)))
	if m.Workload != Uniswap && n%pairsPerFactory == 0 {
		events = append(events, emit(factoryCreated, m.address("registry", 0), "registry__factory_created", word(factory)))
	}
	m.send(factory, nil, events...)
}

func (m *blockMaker) sync(pair uint64, table string) event {
	return emit(pairSync, m.pair(pair), table, amount(m.Rand, 112), amount(m.Rand, 112))
}

func (m *blockMaker) swap(pair uint64, table string) event {
	var amounts [4]uint256.Int
	side := m.IntN(2)
	amounts[side], amounts[3-side] = amount(m.Rand, 112), amount(m.Rand, 112)
	return emit(pairSwap, m.pair(pair), table, word(m.address("router", 0)), amounts[0], amounts[1], amounts[2], amounts[3], m.holder())
}

// distractions adds logs that look like wanted ones, and wanted ones that are malformed.
func (m *blockMaker) distractions() {
	stranger, token := m.address("stranger", m.Uint64N(4)), m.Token()
	var e event
	switch m.IntN(12) {
	case 0:
		e = emit(approval, token, "token__approval", m.holder(), m.holder(), amount(m.Rand, 256))
	case 1:
		e = emit(nftTransfer, m.address("nft", m.Uint64N(3)), "nft__transfer", m.holder(), m.holder(), amount(m.Rand, 256))
	case 2:
		e = m.swap(m.pairsBy(m.number), "") // by the next pair, which is no child yet
	case 3:
		e = emit(pairCreated, stranger, "", m.holder(), m.holder(), word(m.address("pair", m.pairsBy(m.number))), uint256.Int{})
	case 4:
		e = emit(transfer, token, "token__transfer", m.holder(), m.holder(), amount(m.Rand, 256))
		e.dirty = true
	case 5:
		e = emit(approval, token, "logs_raw", m.holder(), m.holder(), uint256.Int{})
		e.short = true
	case 6:
		e = emit(transfer, stranger, "logs_raw", m.holder(), m.holder(), amount(m.Rand, 256)) // the NFT table matches its topic
	case 7:
		m.actions = append(m.actions, action{sender: m.IntN(accounts), to: token, input: transferSelector, reverted: true})
		return
	default:
		return
	}
	m.send(e.emitter, nil, e)
}
