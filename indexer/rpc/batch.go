package rpc

import (
	"cmp"
	"errors"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/proof"
)

// batch is many calls of one method, sent in as few requests as the endpoints allow.
type batch[T any] struct {
	method string
	size   int
	// params and what give call i's parameters for an endpoint, and its description in messages.
	params func(i int, ep *endpoint) []byte
	what   func(i int) string
	parse  func(*scanner) T

	// The rest are optional.

	// check finds fault with a result that is not the one asked for.
	check func(i int, value *T) error
	// accept returns the value for which a call's failure stands, if it stands for one.
	accept func(f *Failure) (value T, ok bool)
	// adapt is told of a failure. If it returns true, it has changed how the endpoint is asked, and the failure does not count.
	adapt func(a *attempt, f *Failure) bool
	// veto, which runs off the loop, may find fault with a failure that accept would take.
	veto func(ep *endpoint) func(*Failure) *Failure
	// budget is the most bytes that the answers may come to.
	budget int

	fetched Fetched[T]
}

// Fetched is the answers to many calls, in the order of the calls.
type Fetched[T any] struct {
	Values  []T
	Origins []Origin
	Bytes   int
}

// ErrOverBudget means that answers would take more memory than they were given.
var ErrOverBudget = errors.New("the answers are over their budget")

func (b batch[T]) fetch(c *Client) (Fetched[T], error) {
	b.fetched.Values = make([]T, b.size)

	chunk := 1
	for _, ep := range c.endpoints {
		chunk = max(chunk, ep.batch)
	}
	chunks := (b.size + chunk - 1) / chunk

	err := c.loop.Each(chunks, c.options.Concurrency, func(n int) error {
		var items []int
		for i := n * chunk; i < min((n+1)*chunk, b.size); i++ {
			items = append(items, i)
		}
		return b.fetchChunk(c, items)
	})
	return b.fetched, err
}

func (b *batch[T]) fetchChunk(c *Client, pending []int) error {
	a := c.newAttempt(b.method, "")
	for len(pending) > 0 {
		if b.budget > 0 && b.fetched.Bytes > b.budget {
			return ErrOverBudget
		}

		a.what = b.method + " for " + b.what(pending[0])
		if err := a.acquire(); err != nil {
			return err
		}

		sent := pending[:min(len(pending), a.endpoint.batchSize())]
		unanswered, failure := b.send(a, sent)
		if len(unanswered) < len(sent) {
			a.succeeded()
		}
		pending = append(unanswered, pending[len(sent):]...)

		if failure != nil {
			if err := b.recover(a, failure, len(sent)); err != nil {
				return err
			}
		}
	}
	return nil
}

// recover prepares the next try after a request of sent calls has failed, in whole or in part.
func (b *batch[T]) recover(a *attempt, f *Failure, sent int) error {
	tooMany := f.Class == BatchTooLarge || f.Class == Oversized || f == leftOut
	switch {
	case b.adapt != nil && b.adapt(a, f):
		return nil
	case tooMany && sent > 1:
		a.endpoint.shrinkBatch(sent, f)
		return nil
	case f.Class == Oversized && !a.large:
		a.large = true
		return nil
	}

	if err := a.failed(f); err != nil {
		return err
	}
	if a.shouldAskForLess(f) {
		a.endpoint.shrinkBatch((sent+1)/2, f)
	}
	return nil
}

// send asks once. It returns the items that are still wanted, and why the first of them is.
func (b *batch[T]) send(a *attempt, items []int) (unanswered []int, why *Failure) {
	x := exchange[T]{parse: b.parse}
	for _, i := range items {
		x.calls = append(x.calls, call{method: b.method, params: b.params(i, a.endpoint)})
	}

	var veto func(*Failure) *Failure
	if b.veto != nil {
		veto = b.veto(a.endpoint)
	}
	x.judge = func(replies []reply[T]) *Failure { return b.judge(items, replies, veto) }

	x.send(a)
	if x.failure != nil {
		return slices.Clone(items), x.failure
	}

	for n, r := range x.replies {
		value, answered := r.value, r.failure == nil
		if !answered && !r.withoutID && b.accept != nil {
			value, answered = b.accept(r.failure)
		}

		if answered {
			b.fetched.Values[items[n]] = value
		} else {
			unanswered = append(unanswered, items[n])
			why = cmp.Or(why, r.failure)
		}
	}

	if len(unanswered) < len(items) {
		b.fetched.Origins = append(b.fetched.Origins, x.origin)
		b.fetched.Bytes += x.size
	}
	return unanswered, why
}

func (b *batch[T]) judge(items []int, replies []reply[T], veto func(*Failure) *Failure) *Failure {
	for n := range replies {
		r := &replies[n]
		if r.failure != nil && veto != nil {
			if failure := veto(r.failure); failure != nil {
				return failure
			}
		}
		if r.failure != nil || b.check == nil {
			continue
		}

		err := b.check(items[n], &r.value)
		if errors.Is(err, proof.ErrWrong) || errors.Is(err, proof.ErrUnknownRules) {
			return &Failure{Class: Unproven, Words: err.Error(), cause: err}
		}
		if err != nil {
			return failuref(Malformed, "asked for %s, %v", b.what(items[n]), err)
		}
	}
	return nil
}
