package rpc

import (
	"cmp"
	"errors"
	"slices"

	"github.com/mynah-indexer/mynah/indexer/proof"
)

// batch is many calls of one method, sent in as few requests as endpoints allow.
type batch[T any] struct {
	method string
	size   int
	params func(i int) []byte
	what   func(i int) string
	parse  func(*scanner) T
	// check finds fault with a result that is not the one asked for.
	check func(i int, value *T) error

	// revert, if set, is the value that a revert stands for.
	revert *T
	// budget, if set, is the most bytes that the answers may come to.
	budget int

	Fetched[T]
}

// Fetched is the answers to many calls, in the order of the calls.
type Fetched[T any] struct {
	Values  []T
	Sources []Source
	Bytes   int
}

// ErrOverBudget means that answers would take more memory than they were given.
var ErrOverBudget = errors.New("the answers are over their budget")

func (b batch[T]) fetch(c *Client) (Fetched[T], error) {
	b.Values = make([]T, b.size)
	chunk := slices.MaxFunc(c.endpoints, func(x, y *endpoint) int { return x.batch - y.batch }).batch
	err := c.loop.Each((b.size+chunk-1)/chunk, c.options.Concurrency, func(n int) error {
		var pending []int
		for i := n * chunk; i < min((n+1)*chunk, b.size); i++ {
			pending = append(pending, i)
		}
		return b.fetchChunk(c, pending)
	})
	return b.Fetched, err
}

func (b *batch[T]) fetchChunk(c *Client, pending []int) error {
	a := c.newAttempt(b.method, "")
	for len(pending) > 0 {
		if b.budget > 0 && b.Bytes > b.budget {
			return ErrOverBudget
		}
		a.what = b.method + " for " + b.what(pending[0])
		if err := a.acquire(); err != nil {
			return err
		}
		sent := pending[:min(len(pending), a.endpoint.batch)]
		unanswered, f := b.send(a, sent)
		if len(unanswered) < len(sent) {
			a.succeeded()
		}
		pending = append(unanswered, pending[len(sent):]...)
		tooMany := f != nil && (f.Class == BatchTooLarge || f.Class == Oversized || f == missing)
		switch {
		case f == nil:
		case tooMany && len(sent) > 1:
			a.endpoint.shrinkBatch(len(sent), f)
		case f.Class == Oversized && !a.large:
			a.large = true
		default:
			if err := a.failed(f); err != nil {
				return err
			}
			if a.wornDown(f) {
				a.endpoint.shrinkBatch((len(sent)+1)/2, f)
			}
		}
	}
	return nil
}

// send asks once. It returns the items still wanted, and why the first is.
func (b *batch[T]) send(a *attempt, items []int) (unanswered []int, why *Failure) {
	x := exchange[T]{parse: b.parse}
	for _, i := range items {
		x.calls = append(x.calls, call{b.method, b.params(i)})
	}
	x.judge = func(replies []reply[T]) *Failure {
		for n, r := range replies {
			if r.failure != nil || b.check == nil {
				continue
			}
			if err := b.check(items[n], &replies[n].value); errors.Is(err, proof.ErrWrong) || errors.Is(err, proof.ErrUnknownRules) {
				return &Failure{Class: Unproven, Words: err.Error(), cause: err}
			} else if err != nil {
				return failuref(Malformed, "asked for %s, %v", b.what(items[n]), err)
			}
		}
		return nil
	}
	if x.send(a); x.failure != nil {
		return slices.Clone(items), x.failure
	}
	for n, r := range x.replies {
		switch {
		case r.failure == nil:
			b.Values[items[n]] = r.value
		case r.failure.Class == Reverted && b.revert != nil && !r.general:
			b.Values[items[n]] = *b.revert
		default:
			unanswered, why = append(unanswered, items[n]), cmp.Or(why, r.failure)
		}
	}
	if len(unanswered) < len(items) {
		b.Sources, b.Bytes = append(b.Sources, x.source), b.Bytes+x.size
	}
	return unanswered, why
}
