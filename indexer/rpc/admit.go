package rpc

// admitEndpoints starts the checks that let endpoints into the pool. Each joins
// when it has passed, so one that stalls holds nobody up.
func (c *Client) admitEndpoints() {
	for _, ep := range c.endpoints {
		if !ep.admitting {
			ep.admitting = true
			c.loop.Go(func() { c.admit(ep) })
		}
	}
}

// admit checks an endpoint's chain id, and finds out whether it takes batches. That is settled
// here, by a request that nothing else could make fail, because without batches the guard
// against lagging nodes is weaker.
func (c *Client) admit(ep *endpoint) {
	a := c.newAttempt("eth_chainId", "eth_chainId")
	if c.askChainID(a, ep, 2) == nil {
		ep.admitted = true
		return
	}

	if !c.checkChainID(a, ep) {
		return
	}
	if !c.takesBatches(a, ep) {
		ep.stopBatching()
	}
	ep.admitted = true
}

// checkChainID drops the endpoint unless it can be shown to serve the right chain.
func (c *Client) checkChainID(a *attempt, ep *endpoint) bool {
	for {
		failure := c.askChainID(a, ep, 1)
		if failure == nil {
			a.succeeded()
			return true
		}

		if a.failed(failure) != nil || a.gaveUp(ep) {
			ep.dropped = failure
			if len(c.endpoints) > 1 {
				c.world.Log.Warn("leaving out an endpoint", "endpoint", ep.name, "because", failure.Words)
			}
			return false
		}
	}
}

func (c *Client) takesBatches(a *attempt, ep *endpoint) bool {
	for {
		failure := c.askChainID(a, ep, 2)
		if failure == nil {
			return true
		}
		if failure.Class == BatchTooLarge || a.failed(failure) != nil || a.tries[ep].strikes >= maxStrikes/2 {
			return false
		}
	}
}

// askChainID sends one request that makes the call some times over.
func (c *Client) askChainID(a *attempt, ep *endpoint, times int) *Failure {
	c.loop.Until(func() bool { return c.loop.Now() >= max(a.tries[ep].until, ep.throttledUntil) })

	x := exchange[uint64]{parse: (*scanner).quantity}
	for range times {
		x.calls = append(x.calls, call{method: a.method, params: noParams})
	}
	x.judge = func(replies []reply[uint64]) *Failure {
		for _, r := range replies {
			if r.failure == nil && r.value != c.options.ChainID {
				return failuref(WrongChain, "it serves chain %d, but the nest's chain_id is %d", r.value, c.options.ChainID)
			}
		}
		return nil
	}

	// A check that stalls must not take the place of real work, so it does not count as in flight.
	a.hold(ep)
	c.inFlight--
	x.send(a)
	c.inFlight++
	return x.firstFailure()
}
