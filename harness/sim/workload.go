package sim

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/holiman/uint256"
)

var (
	transfer    = newEventType("Transfer", indexed("from", "address"), indexed("to", "address"), inData("value", "uint256"))
	approval    = newEventType("Approval", indexed("owner", "address"), indexed("spender", "address"), inData("value", "uint256"))
	nftTransfer = newEventType("Transfer", indexed("from", "address"), indexed("to", "address"), indexed("tokenId", "uint256"))

	named = newEventType("Named", inData("name", "string"))

	factoryCreated = newEventType("FactoryCreated", indexed("factory", "address"))
	pairCreated    = newEventType("PairCreated", indexed("token0", "address"), indexed("token1", "address"), inData("pair", "address"), inData("count", "uint256"))
	pairSync       = newEventType("Sync", inData("reserve0", "uint112"), inData("reserve1", "uint112"))
	pairSwap       = newEventType("Swap",
		indexed("sender", "address"),
		inData("amount0In", "uint256"), inData("amount1In", "uint256"),
		inData("amount0Out", "uint256"), inData("amount1Out", "uint256"),
		indexed("to", "address"))

	transferSelector = []byte{0xa9, 0x05, 0x9c, 0xbb}
)

const (
	holders = 200_000
	// pairsPerFactory is how many pairs each factory of the mixed workload creates.
	pairsPerFactory = 8
)

// Token is the address of the chain's ERC-20.
func (c *Chain) Token() common.Address { return c.address("token", 0) }

// blockMaker writes the actions of one block. The order of its random draws
// decides the chain's bytes, so it must not change.
type blockMaker struct {
	chain   *Chain
	random  *rand.Rand
	number  uint64
	actions []action
}

// actions returns what happens in a block.
func (c *Chain) actions(number uint64) []action {
	if number == 0 || c.IsNullRound(number) {
		return nil
	}

	m := &blockMaker{chain: c, random: c.random(number), number: number}
	events := c.eventsBy(number) - c.eventsBy(number-1)
	switch c.Workload {
	case ERC20:
		m.addTransfers(events)
	case Uniswap:
		m.addSwaps(events)
	case QoS:
		m.postFeed()
	case Mixed, Everything:
		m.addTransfers(events / 2)
		m.addSwaps(events - events/2)
		m.addDistraction()
		m.addOrphanedPairsSwap()
	}

	if c.Workload == Everything && m.random.IntN(4) == 0 {
		m.postNote()
	}
	if c.Strings {
		m.addOddString()
	}
	if c.Bystanders {
		m.addBystanders()
	}
	return m.actions
}

// send adds a transaction from any account.
func (m *blockMaker) send(to common.Address, input []byte, events ...event) {
	m.actions = append(m.actions, action{sender: m.random.IntN(accounts), to: to, input: input, events: events})
}

// popular picks one of n things so that the kth is about 1/k as likely as the first.
func (m *blockMaker) popular(n uint64) uint64 {
	magnitude := m.random.IntN(max(1, bits.Len64(n)))
	limit := min(uint64(2)<<magnitude, n)
	picked := limit/2 + m.random.Uint64N(limit-limit/2)
	return picked - m.random.Uint64N(2)*min(1, limit/2)
}

func (m *blockMaker) holder() uint256.Int {
	return word(m.chain.address("holder", m.popular(holders)))
}

// amount is spread evenly over magnitudes. It is often round, and now and then the largest of its width.
func (m *blockMaker) amount(width uint) (value uint256.Int) {
	switch kind := m.random.IntN(1000); {
	case kind == 0:
		value.SetAllOne()
		value.Rsh(&value, 256-width)
	case kind < 250:
		value.Mul(uint256.NewInt(1+m.random.Uint64N(5000)), uint256.NewInt(1e17))
	default:
		value[0] = m.random.Uint64()
		value[1] = m.random.Uint64()
		value.Rsh(&value, 44+m.random.UintN(50))
	}
	return value
}

// betweenHolders is an event whose arguments are two holders and an amount.
func (m *blockMaker) betweenHolders(kind *eventType, emitter common.Address, table string) event {
	return emit(kind, emitter, table, m.holder(), m.holder(), m.amount(256))
}

// addTransfers makes Transfer logs. Most are alone in a call to the token, and
// the rest come a few at a time from a router.
func (m *blockMaker) addTransfers(count uint64) {
	token := m.chain.Token()
	for count > 0 {
		together := []uint64{1, 1, 1, 1, 2, 3}[m.random.IntN(6)]
		events := make([]event, min(count, together))
		for i := range events {
			events[i] = m.betweenHolders(transfer, token, "token__transfer")
		}
		count -= uint64(len(events))

		if len(events) > 1 {
			m.send(m.chain.address("router", 0), nil, events...)
			continue
		}
		to := events[0].args[1].Bytes32()
		value := events[0].args[2].Bytes32()
		m.send(token, slices.Concat(transferSelector, to[:], value[:]), events...)
	}
}

// addSwaps creates the block's new pairs, and then trades in any of the pairs.
func (m *blockMaker) addSwaps(count uint64) {
	pairs := m.chain.pairsBy(m.number)
	for n := m.chain.pairsBy(m.number - 1); n < pairs; n++ {
		m.createPair(n)
	}

	for range count {
		// The newest pairs trade as well as the oldest.
		n := m.popular(pairs)
		if m.random.IntN(3) == 0 {
			n = pairs - 1 - n
		}
		m.send(m.chain.address("router", 0), nil, m.sync(n), m.swap(n, "pair__swap"))
	}
}

// createPair has the pair log before the factory announces it, as constructors do.
func (m *blockMaker) createPair(n uint64) {
	nested := m.chain.Workload != Uniswap
	factory := m.chain.address("factory", 0)
	if nested {
		factory = m.chain.address("factory", n/pairsPerFactory)
	}

	events := []event{m.sync(n)}
	token0 := word(m.chain.address("token", 1+m.popular(8)))
	token1 := word(m.chain.address("token", 10+n))
	events = append(events, emit(pairCreated, factory, "factory__pair_created", token0, token1, word(m.pair(n)), *uint256.NewInt(n + 1)))
	if nested && n%pairsPerFactory == 0 {
		events = append(events, emit(factoryCreated, m.chain.address("registry", 0), "registry__factory_created", word(factory)))
	}
	m.send(factory, nil, events...)
}

// pair is the address of the nth pair, which depends on the fork that created it.
func (m *blockMaker) pair(n uint64) common.Address {
	for _, f := range slices.Backward(m.chain.forks) {
		if f.from <= m.number && m.chain.pairsBy(f.from-1) <= n {
			return m.chain.address("pair", n^f.salt)
		}
	}
	return m.chain.address("pair", n)
}

func (m *blockMaker) sync(pair uint64) event {
	return emit(pairSync, m.pair(pair), "pair__sync", m.amount(112), m.amount(112))
}

func (m *blockMaker) swap(pair uint64, table string) event {
	// One token goes in, and the other comes out.
	var amounts [4]uint256.Int
	side := m.random.IntN(2)
	amounts[side] = m.amount(112)
	amounts[3-side] = m.amount(112)

	router := word(m.chain.address("router", 0))
	return emit(pairSwap, m.pair(pair), table, router, amounts[0], amounts[1], amounts[2], amounts[3], m.holder())
}

// addOrphanedPairsSwap logs a swap from the address that the newest pair had on
// a fork that lost. That contract is no child, so the nest must not take the log.
func (m *blockMaker) addOrphanedPairsSwap() {
	newest := m.chain.pairsBy(m.number) - 1
	orphan := m.chain.address("pair", newest)
	if orphan == m.pair(newest) {
		return
	}

	swap := m.swap(newest, "")
	swap.emitter = orphan
	m.send(orphan, nil, swap)
}

// addDistraction may add a log that looks like a wanted one, or a wanted one that is malformed.
func (m *blockMaker) addDistraction() {
	stranger := m.chain.address("stranger", m.random.Uint64N(4))
	token := m.chain.Token()
	nextPair := m.chain.pairsBy(m.number)

	var e event
	switch m.random.IntN(12) {
	case 0:
		e = m.betweenHolders(approval, token, "token__approval")
	case 1:
		e = m.betweenHolders(nftTransfer, m.chain.address("nft", m.random.Uint64N(3)), "nft__transfer")
	case 2:
		// The next pair is no child yet.
		e = m.swap(nextPair, "")
	case 3:
		// Only a factory can make it one.
		e = emit(pairCreated, stranger, "", m.holder(), m.holder(), word(m.chain.address("pair", nextPair)), uint256.Int{})
	case 4:
		e = m.betweenHolders(transfer, token, "token__transfer")
		e.dirty = true
	case 5:
		e = emit(approval, token, "logs_raw", m.holder(), m.holder(), uint256.Int{})
		e.short = true
	case 6:
		// The NFT table takes this topic from any address, but cannot decode the log.
		e = m.betweenHolders(transfer, stranger, "logs_raw")
	case 7:
		m.actions = append(m.actions, action{sender: m.random.IntN(accounts), to: token, input: transferSelector, reverted: true})
		return
	default:
		return
	}
	m.send(e.emitter, nil, e)
}

var oddStrings = []struct {
	raw      string
	offset   uint64
	unpadded bool
	table    string
}{
	{raw: "a\x00b", offset: 32, table: "names__named"},
	{raw: "caf\xe9", offset: 32, table: "names__named"},
	{raw: "unpadded", offset: 32, unpadded: true, table: "names__named"},
	{raw: "lost", offset: 1 << 40, table: "logs_raw"},
}

// addOddString logs each of the odd strings in turn.
func (m *blockMaker) addOddString() {
	odd := oddStrings[m.number%uint64(len(oddStrings))]
	e := emit(named, m.chain.address("names", 0), odd.table)
	e.text = strings.ToValidUTF8(odd.raw, "\uFFFD")
	e.data = slices.Concat(abiWord(odd.offset), abiWord(uint64(len(odd.raw))), []byte(odd.raw))
	if !odd.unpadded {
		e.data = common.RightPadBytes(e.data, 96)
	}
	m.send(e.emitter, nil, e)
}

func abiWord(n uint64) []byte { return uint256.NewInt(n).PaddedBytes(32) }
