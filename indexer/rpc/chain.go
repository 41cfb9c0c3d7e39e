package rpc

import (
	"errors"
	"regexp"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

var noParams = []byte("[]")

// one makes a single call until it succeeds. verdict, if set, may replace a failure.
func one[T any](a *attempt, params []byte, parse func(*scanner) T, verdict func(*Failure) *Failure) (value T, err error) {
	for {
		if err := a.acquire(); err != nil {
			return value, err
		}
		x := exchange[T]{calls: []call{{a.method, params}}, parse: parse}
		x.send(a)
		f := x.firstFailure()
		if f == nil {
			a.succeeded()
			return x.replies[0].value, nil
		}
		if verdict != nil {
			f = verdict(f)
		}
		if err := a.failed(f); err != nil {
			return value, err
		}
	}
}

// Head returns the latest block's number.
func (c *Client) Head() (uint64, error) {
	return one(c.newAttempt("eth_blockNumber", "eth_blockNumber"), noParams, (*scanner).quantity, nil)
}

// ErrNoFinalizedTag means that every endpoint said that it lacks the tag.
var ErrNoFinalizedTag = errors.New("the endpoints do not support the finalized tag")

const (
	finalizedParams       = `["finalized",false]`
	noTag           Class = "no_finalized_tag"
)

var noTagWording = regexp.MustCompile(`finalized|block (tag|number|parameter)|invalid (argument|param)|unknown (block|variant)|hex string`)

// Finalized returns the finalized block.
func (c *Client) Finalized() (evm.Block, error) {
	a := c.newAttempt("eth_getBlockByNumber", "the request for the finalized block")
	header, err := one(a, []byte(finalizedParams), (*scanner).block, func(f *Failure) *Failure {
		plausible := f.Class == InvalidRequest || f.Class == BehindHead || f.Class == Unknown || f.Class == UnsupportedMethod
		if f == null || f.Class == InvalidRequest || plausible && noTagWording.MatchString(strings.ToLower(f.Words)) {
			return &Failure{Class: noTag, Words: f.Words}
		}
		return f
	})
	for _, ep := range c.endpoints {
		if t := ep.health(a.method); t.last != nil && t.last.Class == noTag {
			*t = trouble{} // it says nothing about other blocks
		}
	}
	if exhausted, ok := errors.AsType[*ExhaustedError](err); ok && exhausted.onlySaid(noTag, c.endpoints) {
		return header, ErrNoFinalizedTag
	}
	return header, err
}

// onlySaid reports whether the endpoints still in the pool all failed in one way.
func (e *ExhaustedError) onlySaid(class Class, endpoints []*endpoint) bool {
	said := false
	for i, ep := range endpoints {
		if ep.dropped == nil && e.Failures[i].Class != class {
			return false
		}
		said = said || ep.dropped == nil
	}
	return said
}
