// Package handlers shows a program's own code driven by mynah's feed, and tested against a tape.
// The tape in testdata is of the synthetic chain.
package handlers

import (
	"math/big"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer"
)

// Largest remembers the largest transfer that each account has received.
type Largest map[common.Address]*big.Int

// OnTransfer takes in one row of the token's transfers.
func (l Largest) OnTransfer(row indexer.Row) {
	to := row.Get("to").Address()
	value := row.Get("value").BigInt()
	if l[to] == nil || value.Cmp(l[to]) > 0 {
		l[to] = value
	}
}
