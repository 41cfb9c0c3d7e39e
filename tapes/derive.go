package tapes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// derive answers a call that no fact answers, if its answer follows from other facts.
// failure is the call's own recorded failure, or nil. derive reports whether it has answered.
func (a answerer) derive(c Call, failure *fact) (bool, error) {
	switch c.Method {
	case "eth_call":
		return a.deriveCall(c)
	case "eth_getTransactionReceipt":
		return a.deriveReceipt(c)
	}

	number, pinned := c.block()
	isBlockData := c.Method == "eth_getBlockByNumber" || c.Method == "eth_getBlockReceipts"
	if pinned && isBlockData && failure == nil && !a.replayer.Lacking {
		if done, err := a.deriveNullRound(number); done || err != nil {
			return done, err
		}
	}

	switch {
	case !a.replayer.Serving:
		return false, nil
	case c.Method == "eth_chainId":
		return a.deriveChainID(), nil
	case c.Method == "eth_getTransactionByHash":
		return a.deriveTransaction(c)
	case c.Method == "eth_getBlockReceipts" && pinned:
		return a.deriveReceipts(number)
	}
	return a.deriveByNumber(c, a.addFact)
}

// addFact answers a call with the fact for it, if there is one.
func (a answerer) addFact(c Call) (bool, error) {
	found, err := a.facts.lookUp(c)
	if !found.isGood() {
		return false, err
	}
	a.addAnswer(c, found)
	return true, nil
}

// deriveByNumber answers a call that names a canonical block by its hash as if it gave the number.
func (a answerer) deriveByNumber(c Call, answer func(Call) (bool, error)) (bool, error) {
	hash := c.blockHash()
	if hash == "" || c.Method == "eth_getLogs" {
		return false, nil
	}
	number, known, err := a.canonicalNumber(hash)
	if !known {
		return false, err
	}
	return answer(c.naming(quantity(number)))
}

// canonicalNumber returns the number of a block, unless it is unknown or an orphan.
func (a answerer) canonicalNumber(hash string) (number uint64, known bool, err error) {
	number, known, orphaned := a.facts.place(hash)
	if known || !a.replayer.Serving {
		return number, known && !orphaned, nil
	}

	number, known, err = a.facts.tape.locateBlock(hash)
	return number, known && !a.facts.era.differsAt(number), err
}

// indexerGas is the gas that the indexer gives each call of a contract.
const indexerGas = "0x2faf080"

// deriveCall answers an eth_call from one that differs only in its gas. A client
// whose gas was refused asks again with none, and other clients give none at all.
func (a answerer) deriveCall(c Call) (bool, error) {
	args := c.args()
	var message map[string]any
	if len(args) != 2 || json.Unmarshal(args[0], &message) != nil || message == nil {
		return false, nil
	}

	_, hadGas := message["gas"]
	delete(message, "gas")
	if a.replayer.Serving {
		// These are go-ethereum's ways of saying the same.
		if message["from"] == fmt.Sprintf("0x%040d", 0) {
			delete(message, "from")
		}
		if input, ok := message["input"]; ok {
			message["data"] = input
			delete(message, "input")
		}
	}

	variants := []map[string]any{message}
	if a.replayer.Serving && !hadGas {
		withGas := maps.Clone(message)
		withGas["gas"] = indexerGas
		variants = append(variants, withGas)
	}

	for _, variant := range variants {
		other := newCall(c.Method, variant, args[1])
		if done, err := a.addFact(other); done || err != nil {
			return done, err
		}
		if done, err := a.deriveByNumber(other, a.addFact); done || err != nil {
			return done, err
		}
	}
	return false, nil
}

func (a answerer) deriveChainID() bool {
	for _, s := range slices.Backward(a.facts.tape.Sessions()) {
		if s.ChainID != 0 {
			a.out.addResult(quantity(s.ChainID))
			return true
		}
	}
	return false
}

// nullRoundCode is the code with which Filecoin's nodes say that a height has no block.
const nullRoundCode = 12

// deriveNullRound answers for a height that the parent links of the blocks around it pass over.
func (a answerer) deriveNullRound(number uint64) (bool, error) {
	var above, below *fact
	var err error
	for distance := uint64(0); above == nil && err == nil && distance <= maxSkipped; distance++ {
		above, err = a.facts.header(number + distance)
	}
	if above == nil || above.First == number {
		return false, err
	}
	for distance := uint64(1); below == nil && err == nil && distance <= min(number, maxSkipped); distance++ {
		below, err = a.facts.header(number - distance)
	}
	if below == nil || above.Parent != below.Hash {
		return false, err
	}

	a.out.addError(nullRoundCode, fmt.Sprintf("requested epoch was a null round (%d)", number))
	return true, nil
}

// deriveReceipts answers for a block whose receipts were fetched one by one.
func (a answerer) deriveReceipts(number uint64) (bool, error) {
	found, err := a.facts.singleReceipts(number)
	if !found.complete {
		return false, err
	}

	a.out.add(`"result":`)
	a.out.addLater(func() ([][]byte, error) {
		list, err := a.out.held.list(found.receipts)
		return [][]byte{list}, err
	})
	return true, nil
}

// deriveReceipt takes a transaction's receipt from those of its block.
func (a answerer) deriveReceipt(c Call) (bool, error) {
	return a.deriveElement(c, receiptsKey, receiptsIn)
}

// deriveTransaction takes a transaction from its block.
func (a answerer) deriveTransaction(c Call) (bool, error) {
	fullBlockKey := func(number uint64) string { return blockKey(number, true) }
	return a.deriveElement(c, fullBlockKey, transactionsIn)
}

// deriveElement answers a call whose argument is a transaction's hash. key gives
// the key of the fact about a block that lists such elements, and list finds them in it.
func (a answerer) deriveElement(c Call, key func(uint64) string, list transactionList) (bool, error) {
	hash := unquoteHex(firstElement(bytes.TrimSpace(c.Params)))
	blocks, err := a.facts.tape.locateTransaction(hash)
	if err != nil {
		return false, err
	}

	held := lease{tape: a.facts.tape}
	defer held.release()
	for _, number := range blocks {
		found, err := a.facts.atBlock(number, key(number))
		if err != nil {
			return false, err
		}
		if !found.isGood() {
			continue
		}
		text, err := held.text(found)
		if err != nil {
			return false, err
		}

		for elementHash, element := range list(text) {
			if elementHash == hash {
				a.out.drawsOn(found)
				a.out.add(`"result":` + string(element))
				return true, nil
			}
		}
	}
	return false, nil
}
