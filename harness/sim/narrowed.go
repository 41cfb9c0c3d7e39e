package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
)

// A narrowed nest (Config.Narrowed) takes only some of the workload's logs:
//
//   - The token is a list of two addresses, and ends before the chain does.
//   - Its transfers count if they are from some holders or to some others.
//   - NFT transfers and swaps have filters of their own.
//
// The chain is the same. This file has both the nest's lines and what they mean for the expected rows.

// holderRange is the holders from first to last. Those with low numbers are the busiest.
type holderRange struct{ first, last uint64 }

var (
	watchedSenders    = holderRange{first: 0, last: 20}
	watchedReceivers  = holderRange{first: 4, last: 60}
	watchedCollectors = holderRange{first: 10, last: 120}
)

func (c *Chain) holdersIn(r holderRange) []common.Address {
	var all []common.Address
	for n := r.first; n <= r.last; n++ {
		all = append(all, c.address("holder", n))
	}
	return all
}

// Pair is the address of the nth pair, on a chain that has had no reorg.
func (c *Chain) Pair(n uint64) common.Address { return c.address("pair", n) }

func (c *Chain) listedTokens() []common.Address {
	return []common.Address{c.Token(), c.address("stranger", 0)}
}

func (c *Chain) tokenEnd() uint64 { return max(1, c.Blocks*3/4) }

// AddressList spells addresses as a list in nest.toml.
func AddressList(addresses []common.Address) string {
	quoted := make([]string, len(addresses))
	for i, address := range addresses {
		quoted[i] = fmt.Sprintf("%q", address.Hex())
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// narrow rewrites the text of the chain's nest.toml.
func (c *Chain) narrow(text string) string {
	filter := func(event, param string, r holderRange) string {
		return fmt.Sprintf("{ event = %q, args = { %s = %s } }", event, param, AddressList(c.holdersIn(r)))
	}
	token := fmt.Sprintf("address = %s\nend_block = %d\nfilters = [%s, %s, { event = \"Approval\" }]",
		AddressList(c.listedTokens()), c.tokenEnd(), filter("Transfer", "from", watchedSenders), filter("Transfer", "to", watchedReceivers))

	return strings.NewReplacer(
		fmt.Sprintf("address = %q", c.Token().Hex()), token,
		`alias = "nft"`, "alias = \"nft\"\nfilters = ["+filter("Transfer", "to", watchedCollectors)+"]",
		`name = "pair"`, "name = \"pair\"\nfilters = ["+filter("Swap", "to", watchedReceivers)+", { event = \"Sync\" }]",

		// The calls get typed columns. A balance has 80 bits, so some do not fit.
		`contract = "token"`, fmt.Sprintf("contract = %q", c.Token().Hex()),
		`calldata = "0x18160ddd"`, `signature = "totalSupply() returns (uint256)"`,
		`"balanceOf(address)"`, `"balanceOf(address) returns (int80 balance)"`,
	).Replace(text)
}

// tableOf returns the table in which the chain's nest must put a log, or "" if it must not take it.
func (c *Chain) tableOf(e event, log *types.Log) string {
	if !c.Narrowed || e.table == "" {
		return e.table
	}

	// A topic with bits set above its address matches no filter.
	has := func(topic int, r holderRange) bool {
		return slices.ContainsFunc(c.holdersIn(r), func(holder common.Address) bool { return common.BytesToHash(holder[:]) == log.Topics[topic] })
	}
	isToken := slices.Contains(c.listedTokens(), e.emitter) && log.BlockNumber <= c.tokenEnd()

	kept := true
	switch e.kind {
	case transfer:
		if isToken && (has(1, watchedSenders) || has(2, watchedReceivers)) {
			return "token__transfer"
		}
		// The NFT table takes this topic from any address, but cannot decode the log.
		if c.Workload != ERC20 && has(2, watchedCollectors) {
			return "logs_raw"
		}
		kept = false
	case approval:
		kept = isToken
	case nftTransfer:
		kept = has(2, watchedCollectors)
	case pairSwap:
		kept = has(2, watchedReceivers)
	}

	if !kept {
		return ""
	}
	return e.table
}
