package nest

import (
	"strconv"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Chain is a chain known by name.
type Chain struct {
	Name string
	ID   uint64
	// Finality and Depth stand in for the finalized tag on a node that lacks it. A block is final
	// once as many have followed it as the chain now makes in Finality, and at least Depth.
	// A rollup's Finality outlasts that of its parent chain.
	Finality time.Duration
	Depth    uint64
}

// SyntheticChainID belongs to the generated chain, so that whatever is made from it can say so.
const SyntheticChainID = 6962424

var chains = []Chain{
	{Name: "mainnet", ID: 1, Finality: 25 * time.Minute, Depth: 128},
	{Name: "optimism", ID: 10, Finality: time.Hour, Depth: 1800},
	{Name: "bsc", ID: 56, Finality: 3 * time.Minute, Depth: 256},
	{Name: "gnosis", ID: 100, Finality: 10 * time.Minute, Depth: 128},
	{Name: "polygon", ID: 137, Finality: 17 * time.Minute, Depth: 512},
	{Name: "base", ID: 8453, Finality: time.Hour, Depth: 1800},
	{Name: "arbitrum-one", ID: 42161, Finality: time.Hour, Depth: 14400},
	{Name: "synthetic", ID: SyntheticChainID, Depth: 64},
	{Name: "sepolia", ID: 11155111, Finality: 25 * time.Minute, Depth: 128},
}

// ChainByID returns a listed chain, or one with no Depth that is named after its id.
func ChainByID(id uint64) Chain {
	for _, chain := range chains {
		if chain.ID == id {
			return chain
		}
	}
	return Chain{Name: "chain-" + strconv.FormatUint(id, 10), ID: id}
}

// ParseChain reads a chain's name or id. If it fails, hint suggests a name.
func ParseChain(text string) (chain Chain, hint string) {
	id, err := strconv.ParseUint(text, 10, 63)
	if err == nil && id > 0 {
		return ChainByID(id), ""
	}

	for _, chain := range chains {
		if strings.EqualFold(chain.Name, text) {
			return chain, ""
		}
	}
	return Chain{}, userfile.Suggest(text, names(chains, func(c Chain) string { return c.Name }))
}
