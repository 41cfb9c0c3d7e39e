package qos

import (
	"math"
	"math/rand/v2"
	"strconv"
)

type chain struct {
	name      string
	blockTime float64
}

// The figures know no block time for "unlisted". The lengths of chains and
// regularsByRank are coprime, so that every pairing of the two occurs.
var (
	chains = []chain{
		{name: "mainnet", blockTime: 12},
		{name: "arbitrum-one", blockTime: 0.25},
		{name: "unlisted", blockTime: 6},
		{name: "base", blockTime: 2},
		{name: "mainnet", blockTime: 12},
		{name: "gnosis", blockTime: 5},
		{name: "bsc", blockTime: 3},
	}
	regularsByRank = []int{6, 4, 3, 3, 2, 3, 1, 1, 1, 2, 1}
)

type indexer struct {
	wallet, url string
	latency     float64
	successRate float64
	laggard     bool
}

type deployment struct {
	hash        string
	chain       chain
	queries     float64 // in an average bucket
	fee         float64 // of an average query
	allocations []allocation
}

// allocation is an indexer serving a deployment.
type allocation struct {
	indexer       *indexer
	queries       float64 // in an average bucket in which it is asked
	presence      float64 // the share of buckets in which it is asked
	secondsBehind float64
}

// usualPresence makes the number of elements vary from bucket to bucket.
const usualPresence = 0.92

// indexers returns the indexers as they are in the bucket that starts at the given time.
func (f Feed) indexers(bucketStart uint64) []indexer {
	indexers := make([]indexer, max(8, int(56*math.Sqrt(f.Scale))))
	for i := range indexers {
		random := f.random(forIndexer, uint64(i))
		indexers[i] = indexer{
			wallet:      "0x" + randomText(random, "0123456789abcdef", 40),
			url:         "https://i" + strconv.Itoa(i) + ".example/",
			latency:     between(random, 40, 600),
			successRate: between(random, 0.96, 1),
			laggard:     i%4 == 1,
		}

		// Trouble lasts several buckets, so that total failures tie for the worst one.
		health := f.random(forHealth, uint64(i), bucketStart/(4*bucket))
		switch luck := health.Float64(); {
		case i%4 == 0:
			// These are never in trouble, so that some days have no bad bucket.
		case luck < 0.01:
			indexers[i].successRate = 0
		case luck < 0.06:
			indexers[i].successRate = between(health, 0.3, 0.95)
			indexers[i].latency *= 4
		}
	}
	return indexers
}

// deployments returns the deployments, busiest first. Traffic follows Zipf's law.
func (f Feed) deployments(indexers []indexer) []deployment {
	deployments := make([]deployment, max(12, int(1200*f.Scale)))
	for rank := range deployments {
		random := f.random(forDeployment, uint64(rank))
		d := deployment{
			hash:    "Qm" + randomText(random, "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz", 44),
			chain:   chains[rank%len(chains)],
			queries: 4000 / float64(rank+1),
			fee:     between(random, 1e-5, 3e-4),
		}
		d.allocations = allocate(random, indexers, rank, d.queries)
		deployments[rank] = d
	}
	return deployments
}

// allocate picks the indexers that serve a deployment. Each gets half as many queries as the one before.
func allocate(random *rand.Rand, indexers []indexer, rank int, queries float64) []allocation {
	regulars := regularsByRank[rank%len(regularsByRank)]
	first := random.IntN(len(indexers))

	allocations := make([]allocation, 0, regulars+1)
	for i := range regulars {
		queries /= 2
		a := allocation{
			indexer:       &indexers[(first+i)%len(indexers)],
			queries:       queries,
			presence:      usualPresence,
			secondsBehind: between(random, 5, 40),
		}
		if a.indexer.laggard && (rank == 0 || random.IntN(2) == 0) {
			a.secondsBehind = between(random, 400, 4000)
		}
		allocations = append(allocations, a)
	}

	// Some deployments have an indexer that is asked too seldom to be credible. It
	// is the freshest, so that taking it for a peer changes the figures.
	if rank%4 == 0 {
		allocations = append(allocations, allocation{indexer: &indexers[(first+regulars)%len(indexers)], queries: 1, presence: 0.08})
	}
	return allocations
}

func randomText(random *rand.Rand, alphabet string, length int) string {
	text := make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}
