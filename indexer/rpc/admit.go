package rpc

// admitEndpoints starts the checks that let endpoints into the pool. Each joins
// when it has passed, so one that stalls holds nobody up.
func (c *Client) admitEndpoints() {
	for _, ep := range c.endpoints {
		if !ep.checking {
			ep.checking = true
			c.loop.Go(func() { c.admit(ep) })
		}
	}
}

func (c *Client) admit(ep *endpoint) {
	a := c.newAttempt("eth_chainId", "eth_chainId")
	for f := c.askChainID(a, ep, 1); f != nil; f = c.askChainID(a, ep, 1) {
		if a.failed(f) != nil || a.gaveUp(ep) {
			if ep.dropped = f; len(c.endpoints) > 1 {
				c.world.Log.Warn("leaving out an endpoint", "endpoint", ep.name, "because", f.Words)
			}
			return
		}
	}
	a.succeeded()
	// Batching is settled here, by a request that nothing else could make fail,
	// because without it the guard against lagging nodes is weaker.
	for f := c.askChainID(a, ep, 2); f != nil; f = c.askChainID(a, ep, 2) {
		if f.Class == BatchTooLarge || a.failed(f) != nil || a.tries[ep].strikes >= maxStrikes/2 {
			ep.batch, ep.batchCap = 1, 1
			break
		}
	}
	ep.verified = true
}

func (c *Client) askChainID(a *attempt, ep *endpoint, times int) *Failure {
	c.loop.Until(func() bool { return c.loop.Now() >= max(a.tries[ep].until, ep.throttled) })
	x := exchange[uint64]{parse: (*scanner).quantity}
	for range times {
		x.calls = append(x.calls, call{a.method, noParams})
	}
	x.judge = func(replies []reply[uint64]) *Failure {
		for _, r := range replies {
			if r.failure == nil && r.value != c.options.ChainID {
				return failuref(WrongChain, "it serves chain %d, but the nest's chain_id is %d", r.value, c.options.ChainID)
			}
		}
		return nil
	}
	a.hold(ep)
	c.inFlight-- // a check that stalls must not take the place of real work
	x.send(a)
	c.inFlight++
	return x.firstFailure()
}
