package rpc

import (
	"errors"
	"regexp"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// askOne makes a single call until it succeeds. reclassify, if set, may replace a failure.
func askOne[T any](a *attempt, params []byte, parse func(*scanner) T, reclassify func(*Failure) *Failure) (T, error) {
	var none T
	for {
		if err := a.acquire(); err != nil {
			return none, err
		}

		x := exchange[T]{calls: []call{{method: a.method, params: params}}, parse: parse}
		x.send(a)
		failure := x.firstFailure()
		if failure == nil {
			a.succeeded()
			return x.replies[0].value, nil
		}

		if reclassify != nil {
			failure = reclassify(failure)
		}
		if err := a.failed(failure); err != nil {
			return none, err
		}
	}
}

// Head returns the latest block's number.
func (c *Client) Head() (uint64, error) {
	a := c.newAttempt("eth_blockNumber", "eth_blockNumber")
	return askOne(a, noParams, (*scanner).quantity, nil)
}

// ErrNoFinalizedTag means that every endpoint said that it lacks the tag.
var ErrNoFinalizedTag = errors.New("the endpoints do not support the finalized tag")

const finalizedParams = `["finalized",false]`

var noTagWording = regexp.MustCompile(`finalized|block (tag|number|parameter)|invalid (argument|param)|unknown (block|variant)|hex string`)

// Finalized returns the finalized block.
func (c *Client) Finalized() (evm.Block, error) {
	a := c.newAttempt("eth_getBlockByNumber", "the request for the finalized block")
	header, err := askOne(a, []byte(finalizedParams), (*scanner).block, recognizeNoTag)

	// That an endpoint lacks the tag says nothing about its other blocks.
	for _, ep := range c.endpoints {
		health := ep.health(a.method)
		if health.last != nil && health.last.Class == noFinalizedTag {
			*health = failures{}
		}
	}

	exhausted, isExhausted := errors.AsType[*ExhaustedError](err)
	if isExhausted && c.allInPoolFailed(exhausted, noFinalizedTag) {
		return header, ErrNoFinalizedTag
	}
	return header, err
}

func recognizeNoTag(f *Failure) *Failure {
	vague := f.Class == BehindHead || f.Class == Unknown || f.Class == UnsupportedMethod
	if f == nullResult || f.Class == InvalidRequest || vague && noTagWording.MatchString(strings.ToLower(f.Words)) {
		return &Failure{Class: noFinalizedTag, Words: f.Words}
	}
	return f
}

// allInPoolFailed reports whether the endpoints that have not been dropped all failed in one way.
func (c *Client) allInPoolFailed(e *ExhaustedError, class Class) bool {
	anyInPool := false
	for i, ep := range c.endpoints {
		if ep.dropped != nil {
			continue
		}
		if e.Failures[i].Class != class {
			return false
		}
		anyInPool = true
	}
	return anyInPool
}
