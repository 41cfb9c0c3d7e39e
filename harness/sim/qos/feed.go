// Package qos generates a synthetic feed in the shape of the QoS oracle's: who
// posts what and when, and the documents posted. It knows nothing of chains or IPFS.
package qos

import "math/rand/v2"

// The feed has two topics, with a document of each for every five minutes.
const (
	AttemptsTopic = "gateway_indexer_attempt_qos_5_minutes_prod_v3"
	ResultsTopic  = "gateway_query_result_qos_5_minutes_prod_v3"
)

// Lengths of time, in seconds.
const (
	minute = 60
	bucket = 5 * minute
	hour   = 60 * minute
	day    = 24 * hour
)

// Feed describes a synthetic feed. Equal feeds give equal postings and documents.
type Feed struct {
	Seed  uint64
	Start uint64 // unix seconds, a UTC midnight
	Days  int
	// Scale is 1 for documents of the real feed's size. At 0.02 they are quick
	// to make and still give every figure something to measure.
	Scale float64
	// Mishaps adds gaps, broken documents and postings that must not count.
	Mishaps bool
}

// Sender is the account that sends a posting.
type Sender int

const (
	OldPublisher Sender = iota
	NewPublisher
	Stranger
)

// Posting is one call of the oracle's contract.
type Posting struct {
	Time      uint64 // when it is sent, in unix seconds
	Sender    Sender
	Topic     string
	BucketEnd uint64
	Reverted  bool

	kind kind
}

// kind is what sets a posting's document apart.
type kind uint64

const (
	ordinary kind = iota
	slow
	stalling
	empty
	cutOff
	revised
	wild
)

// Slow reports whether a gateway should delay p's document, which is a sound one.
func (f Feed) Slow(p Posting) bool { return p.kind == slow }

// Stalls reports whether a gateway should stop part-way through p's document,
// which is a sound one.
func (f Feed) Stalls(p Posting) bool { return p.kind == stalling }

// purpose keeps apart the random streams that are drawn for the same keys.
type purpose uint64

const (
	forTiming purpose = iota
	forOutage
	forMishaps
	forIndexer
	forDeployment
	forHealth
	forDocument
)

// random returns a stream that depends on the seed and the arguments alone, so
// that any document can be made without those before it.
func (f Feed) random(use purpose, keys ...uint64) *rand.Rand {
	state := scramble(f.Seed) ^ uint64(use)
	for _, key := range keys {
		state = scramble(state) ^ key
	}
	return rand.New(rand.NewPCG(f.Seed, scramble(state)))
}

// scramble takes neighbouring numbers far apart.
func scramble(n uint64) uint64 { return rand.NewPCG(n, n).Uint64() }

func between(random *rand.Rand, low, high float64) float64 {
	return low + (high-low)*random.Float64()
}
