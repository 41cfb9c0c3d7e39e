package nest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Chain is a chain known by name.
type Chain struct {
	Name string
	ID   uint64
	// Depth stands in for the finalized tag on a node that lacks it.
	// For a rollup it is an hour of blocks, to outlast its parent chain's finality.
	Depth uint64
}

// SyntheticChainID belongs to the generated chain, so that whatever is made from it can say so.
const SyntheticChainID = 6962424

var chains = []Chain{
	{"mainnet", 1, 128},
	{"optimism", 10, 1800},
	{"bsc", 56, 256},
	{"gnosis", 100, 128},
	{"polygon", 137, 512},
	{"base", 8453, 1800},
	{"arbitrum-one", 42161, 14400},
	{"synthetic", SyntheticChainID, 64},
	{"sepolia", 11155111, 128},
}

// ChainByID returns a listed chain, or one with no Depth that is named after its id.
func ChainByID(id uint64) Chain {
	if i := slices.IndexFunc(chains, func(c Chain) bool { return c.ID == id }); i >= 0 {
		return chains[i]
	}
	return Chain{Name: "chain-" + strconv.FormatUint(id, 10), ID: id}
}

// ParseChain reads a chain's name or id. If it fails, hint suggests a name.
func ParseChain(text string) (chain Chain, hint string) {
	if id, err := strconv.ParseUint(text, 10, 63); err == nil && id > 0 {
		return ChainByID(id), ""
	}
	if i := slices.IndexFunc(chains, func(c Chain) bool { return strings.EqualFold(c.Name, text) }); i >= 0 {
		return chains[i], ""
	}
	return Chain{}, userfile.Suggest(text, names(chains, func(c Chain) string { return c.Name }))
}
