package rpc

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// Class is what a failure means, and so what is done about it.
type Class string

const (
	RangeTooLarge     Class = "range_too_large"
	TooManyAddresses  Class = "too_many_addresses"
	BatchTooLarge     Class = "batch_too_large"
	RateLimited       Class = "rate_limited"
	Transient         Class = "transient"
	BehindHead        Class = "behind_head"
	NoHistory         Class = "no_history"
	Unauthorized      Class = "unauthorized"
	UnsupportedMethod Class = "unsupported_method"
	InvalidRequest    Class = "invalid_request"
	Reverted          Class = "reverted"
	Unknown           Class = "unknown"

	// The rest are found by the client, not said by a provider.
	Unreachable Class = "unreachable"
	TimedOut    Class = "timed_out"
	Malformed   Class = "malformed"
	Oversized   Class = "oversized"
	Truncated   Class = "truncated"
	Unconfirmed Class = "unconfirmed"
	WrongChain  Class = "wrong_chain"
	Unproven    Class = "unproven"
)

// Failure is why one request brought no usable answer.
type Failure struct {
	Class Class
	// Words is what the provider said, or what was wrong with its answer.
	Words string

	// What the provider hinted at; zero where it did not.
	MaxBlocks, MaxBatch uint64
	Suggested           *[2]uint64
	RetryAfter          time.Duration

	// permanent is a transport's error that no retry can help.
	permanent error
	// cause is what a proof found.
	cause error
}

func failuref(class Class, format string, args ...any) *Failure {
	return &Failure{Class: class, Words: fmt.Sprintf(format, args...)}
}

// quotable makes a provider's text fit for one line of a terminal. It cuts only
// between words, so that a key in the text stays whole and can still be masked.
func quotable(text string) string {
	const most = 400
	if len(text) > most {
		text = text[:strings.LastIndexAny(text[:most], " \n\",<>")+1] + "…"
	}
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
}

var (
	// ErrWrongChain means that no endpoint serves the nest's chain.
	ErrWrongChain = errors.New("wrong chain")
	// ErrEndpoint means that the list of endpoints cannot be used.
	ErrEndpoint = errors.New("bad endpoint")
	// ErrUnsettled means that answers could not all be true, as they cannot during a reorg.
	ErrUnsettled = errors.New("the endpoints disagree")
)

// ExhaustedError means that every endpoint was given up on for one request.
type ExhaustedError struct {
	What string
	// Endpoints and Failures pair each endpoint with its last failure.
	Endpoints []string
	Failures  []*Failure
}

var remedies = map[Class]string{
	RangeTooLarge: "it cannot be asked for in smaller parts: use an endpoint with higher limits",
	RateLimited:   "lower --concurrency, or add an endpoint with --rpc",
	BehindHead:    "wait for the node to catch up, or add an endpoint with --rpc",
	NoHistory:     "use an endpoint that keeps this history",
	Unauthorized:  "check the endpoint's key and quota",
	Oversized:     "narrow the nest's contracts or events",
	Truncated:     "use an endpoint with a higher cap, or one that serves eth_getBlockReceipts",
	WrongChain:    "check --rpc, rpc_urls and the nest's chain_id",
	TimedOut:      "raise --timeout, or add an endpoint with --rpc",
}

func (e *ExhaustedError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "no endpoint answered %s", e.What)
	for i, f := range e.Failures {
		remedy, known := remedies[f.Class]
		if !known {
			remedy = "check the endpoint, or add another with --rpc"
		}
		fmt.Fprintf(&text, "\n  %s: %s (%s)", e.Endpoints[i], f.Words, remedy)
	}
	return text.String()
}

// Is makes the error match ErrWrongChain if that is all that was wrong.
func (e *ExhaustedError) Is(target error) bool { return target == ErrWrongChain && e.all(WrongChain) }

// Unwrap returns what proofs found wrong.
func (e *ExhaustedError) Unwrap() (causes []error) {
	for _, f := range e.Failures {
		if f.cause != nil {
			causes = append(causes, f.cause)
		}
	}
	return causes
}

func (e *ExhaustedError) all(class Class) bool {
	for _, f := range e.Failures {
		if f.Class != class {
			return false
		}
	}
	return true
}

// NarrowError asks the caller to try again with a range that ends at To.
type NarrowError struct{ To uint64 }

func (e *NarrowError) Error() string { return fmt.Sprintf("the range must end at block %d", e.To) }
