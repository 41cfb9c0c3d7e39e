package rpc

import (
	"encoding/binary"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

const (
	// callGas is fixed, so that running out of gas is the contract's doing and not a node's setting.
	callGas = 50_000_000
	// gasMeter is EVM code that returns the gas that it has left. It is run as a contract's creation.
	gasMeter = "0x5a60005260206000f3"
	// meterOverhead is more than the gas that a creation has used by the time its code starts.
	meterOverhead = 100_000
)

// gasLimit is what is known about the gas that an endpoint gives a call.
type gasLimit struct {
	// refused says that it refuses callGas, so that it is left to choose the gas.
	refused bool
	// full says that it has been shown to give callGas.
	full bool
}

// Calls makes eth_calls. A revert is an answer, and no other failure is. The budget is as for Blocks.
func (c *Client) Calls(calls []evm.Call, budget int) (Fetched[evm.CallResult], error) {
	all, err := c.callBatch(calls, budget).fetch(c)
	if err != nil {
		return all, err
	}

	// Nodes in trouble have been seen to answer "0x", so such a call is made again.
	var doubted []evm.Call
	var positions []int
	for i, result := range all.Values {
		if !result.Reverted && len(result.Data) == 0 {
			doubted = append(doubted, calls[i])
			positions = append(positions, i)
		}
	}

	again, err := c.callBatch(doubted, budget).fetch(c)
	for n, i := range positions {
		all.Values[i] = again.Values[n]
	}
	all.Origins = append(all.Origins, again.Origins...)
	return all, err
}

func (c *Client) callBatch(calls []evm.Call, budget int) batch[evm.CallResult] {
	return batch[evm.CallResult]{
		method: "eth_call",
		size:   len(calls),
		budget: budget,
		params: func(i int, ep *endpoint) []byte {
			fields := fmt.Sprintf(`"to":"%#x","data":"0x%x"`, calls[i].To[:], calls[i].Data)
			return c.callParams(ep, fields, calls[i].Block)
		},
		what:  func(i int) string { return fmt.Sprintf("%#x at block %d", calls[i].To[:], calls[i].Block) },
		parse: func(s *scanner) evm.CallResult { return evm.CallResult{Data: s.bytes()} },
		accept: func(f *Failure) (evm.CallResult, bool) {
			return evm.CallResult{Reverted: true}, f.Class == Reverted
		},
		veto:  c.vetoOutOfGas,
		adapt: func(a *attempt, f *Failure) bool { return c.adaptGas(a, f, calls[0].Block) },
	}
}

func (c *Client) callParams(ep *endpoint, fields string, block uint64) []byte {
	if !ep.gas.refused {
		fields += fmt.Sprintf(`,"gas":"%#x"`, callGas)
	}

	if c.head.pinned[block] != nil {
		return fmt.Appendf(nil, `[{%s},{"blockHash":"%s"}]`, fields, c.blockName(block))
	}
	return fmt.Appendf(nil, `[{%s},"%#x"]`, fields, block)
}

// vetoOutOfGas keeps "out of gas" from counting as a revert until the endpoint has been shown to
// give a call all of its gas. Nodes lower the gas to their own limit without saying so.
func (c *Client) vetoOutOfGas(ep *endpoint) func(*Failure) *Failure {
	if ep.gas.full || !c.options.Checks {
		return nil
	}

	return func(f *Failure) *Failure {
		if !f.outOfGas {
			return nil
		}
		return failuref(LowGas, "%s, and it cannot be shown that the call had its %d gas", f.Words, callGas)
	}
}

// adaptGas learns from a failure that is about gas, and reports whether asking again may now help.
func (c *Client) adaptGas(a *attempt, f *Failure, block uint64) bool {
	ep := a.endpoint
	switch f.Class {
	case GasRefused:
		// Other requests with the full gas may have been under way, so one refusal for each is forgiven.
		forgiven := !ep.gas.refused || a.tries[ep].last == nil
		ep.gas.refused = true
		a.tries[ep].last = f
		return forgiven
	case LowGas:
		ep.gas.full = ep.gas.full || c.measureGas(ep, block) >= callGas-meterOverhead
		return ep.gas.full
	default:
		return false
	}
}

// measureGas returns the gas that an endpoint gives a call, or zero if that cannot be found out.
func (c *Client) measureGas(ep *endpoint, block uint64) uint64 {
	params := c.callParams(ep, `"data":"`+gasMeter+`"`, block)
	meter := check[[]byte]{calls: []call{{method: "eth_call", params: params}}, parse: (*scanner).bytes}

	words, failure := meter.ask(c, ep)
	if failure != nil || len(words[0]) != len(evm.Word{}) {
		return 0
	}
	return binary.BigEndian.Uint64(words[0][24:])
}
