package rpc

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Class is what a failure means, and so what is done about it.
type Class string

// These classes are what providers say.
const (
	RangeTooLarge     Class = "range_too_large"
	TooManyAddresses  Class = "too_many_addresses"
	BatchTooLarge     Class = "batch_too_large"
	RateLimited       Class = "rate_limited"
	Transient         Class = "transient"
	BehindHead        Class = "behind_head"
	NullRound         Class = "null_round"
	NoHistory         Class = "no_history"
	Unauthorized      Class = "unauthorized"
	UnsupportedMethod Class = "unsupported_method"
	InvalidRequest    Class = "invalid_request"
	Reverted          Class = "reverted"
	GasRefused        Class = "gas_refused"
	Unknown           Class = "unknown"

	noFinalizedTag Class = "no_finalized_tag"
)

// These classes are what the client finds out.
const (
	Unreachable Class = "unreachable"
	TimedOut    Class = "timed_out"
	Malformed   Class = "malformed"
	Oversized   Class = "oversized"
	// Truncated is a list of logs that is, or may be, cut short.
	Truncated Class = "truncated"
	// Unconfirmed is an empty list of logs that awaits a second answer.
	Unconfirmed Class = "unconfirmed"
	// Contradicted is an answer that another one shows to be wrong.
	Contradicted Class = "contradicted"
	// Unreliable is an endpoint that leaves out logs by no rule that could be learnt.
	Unreliable Class = "unreliable"
	// LowGas is a call that ran out of gas on an endpoint that may have given it too little.
	LowGas     Class = "low_gas"
	WrongChain Class = "wrong_chain"
	Unproven   Class = "unproven"
)

// Failure is why one request brought no usable answer.
type Failure struct {
	Class Class
	// Words is what the provider said, or what was wrong with its answer.
	Words string

	// These are what the provider hinted at, and zero where it did not.
	MaxBlocks, MaxBatch uint64
	Suggested           *[2]uint64
	RetryAfter          time.Duration

	// outOfGas says that a revert was for lack of gas.
	outOfGas bool
	// needsAddress says that the endpoint serves logs only of listed addresses.
	needsAddress bool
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
		lastBreak := strings.LastIndexAny(text[:most], " \n\",<>")
		text = text[:lastBreak+1] + "…"
	}

	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	return strings.Join(words, " ")
}

var (
	// ErrWrongChain means that no endpoint serves the nest's chain.
	ErrWrongChain = errors.New("wrong chain")
	// ErrEndpoint means that the list of endpoints cannot be used.
	ErrEndpoint = errors.New("bad endpoint")
	// ErrNoEndpoint is the ErrEndpoint of an empty list.
	ErrNoEndpoint = fmt.Errorf("%w: none is set", ErrEndpoint)
	// ErrWebSocket comes with the ErrEndpoint of a ws:// or wss:// URL.
	ErrWebSocket = errors.New("is a WebSocket, but calls go over HTTP")
	// ErrUnsettled means that answers could not all be true, as they cannot during a reorg.
	ErrUnsettled = errors.New("the endpoints disagree")
	// ErrUnreliable means that every endpoint has been caught leaving out logs.
	ErrUnreliable = errors.New("no endpoint can be trusted")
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
	RateLimited:   "lower the concurrency, or add an endpoint",
	BehindHead:    "wait for the node to catch up, or add an endpoint",
	NoHistory:     "use an endpoint that keeps this history, or start at a later block",
	Unauthorized:  "check the endpoint's key and quota",
	Oversized:     "narrow the nest's contracts or events",
	Truncated:     "use an endpoint with a higher cap, or one that serves eth_getBlockReceipts",
	Unreliable:    "use another endpoint, or prove every block",
	LowGas:        "use an endpoint with a higher gas cap",
	WrongChain:    "check the endpoint and the nest's chain_id",
	TimedOut:      "raise the timeout, or add an endpoint",
}

func (e *ExhaustedError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "no endpoint answered %s", e.What)
	for i, f := range e.Failures {
		remedy, known := remedies[f.Class]
		if !known {
			remedy = "check the endpoint, or add another"
		}
		fmt.Fprintf(&text, "\n  %s: %s (%s)", e.Endpoints[i], f.Words, remedy)
	}
	return text.String()
}

// Is makes the error match ErrWrongChain or ErrUnreliable if that was wrong with every endpoint.
func (e *ExhaustedError) Is(target error) bool {
	return target == ErrWrongChain && e.allFailed(WrongChain) || target == ErrUnreliable && e.allFailed(Unreliable)
}

func (e *ExhaustedError) allFailed(class Class) bool {
	return !slices.ContainsFunc(e.Failures, func(f *Failure) bool { return f.Class != class })
}

// Unwrap returns what proofs found wrong.
func (e *ExhaustedError) Unwrap() []error {
	var causes []error
	for _, f := range e.Failures {
		if f.cause != nil {
			causes = append(causes, f.cause)
		}
	}
	return causes
}

// NarrowError asks the caller to try again with a range that ends at To.
type NarrowError struct{ To uint64 }

func (e *NarrowError) Error() string { return fmt.Sprintf("the range must end at block %d", e.To) }
