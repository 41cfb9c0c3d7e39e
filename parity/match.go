package parity

import (
	"bytes"
	"context"
	"hash/maphash"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// workers is how many goroutines share a comparison. Each holds rows in memory, so there are few.
func workers() int { return min(runtime.GOMAXPROCS(0), 4) }

// match compares two sides, one pair of partitions at a time on each core.
func match(ctx context.Context, c *comparison, ours, theirs *partitions) error {
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range workers() {
		group.Go(func() error {
			m := matcher{comparison: c, ours: ours, theirs: theirs, byHash: map[uint64]int{}}
			for ctx.Err() == nil {
				index := int(taken.Add(1)) - 1
				if index >= partitionCount {
					return nil
				}
				if err := m.matchPartition(index); err != nil {
					return err
				}
			}
			return context.Cause(ctx)
		})
	}
	return group.Wait()
}

// matcher sorts out the rows that are plainly equal, which is nearly all of them,
// by their bytes. Only the rest are decoded and given to the comparison.
type matcher struct {
	comparison   *comparison
	ours, theirs *partitions

	ourReader, theirReader partitionReader
	// byHash finds a bucket by the hash of a key.
	byHash  map[uint64]int
	buckets []bucket
	// bucketOf has the bucket of each of our records, and then of each of theirs.
	bucketOf []int
}

// bucket stands for all records whose keys have one hash. Two keys that collide
// only make it less plain, since the comparison pairs rows by their real keys.
type bucket struct {
	first      []byte
	ourCount   int
	theirCount int
	differs    bool
}

// plainlyEqual reports whether the bucket has one row on each side, and they are the same.
func (b *bucket) plainlyEqual() bool { return b.ourCount == 1 && b.theirCount == 1 && !b.differs }

func (m *matcher) matchPartition(index int) error {
	ours, err := m.ourReader.read(m.ours, index)
	if err != nil {
		return err
	}
	theirs, err := m.theirReader.read(m.theirs, index)
	if err != nil {
		return err
	}

	clear(m.byHash)
	m.buckets = m.buckets[:0]
	m.bucketOf = m.bucketOf[:0]
	for _, r := range ours {
		m.place(r).ourCount++
	}
	for _, r := range theirs {
		m.place(r).theirCount++
	}

	ourRest := m.unsettled(ours, m.bucketOf)
	theirRest := m.unsettled(theirs, m.bucketOf[len(ours):])
	theirRest = append(theirRest, m.confirmedDoubtful(ours)...)
	m.comparison.addEqual(len(ours) - len(ourRest))
	m.comparison.add(ourRest, theirRest)
	return nil
}

// place puts a record into its bucket, and returns that.
func (m *matcher) place(r record) *bucket {
	hash := maphash.Bytes(m.ours.layout.seed, r.key())
	i, exists := m.byHash[hash]
	if !exists {
		i = len(m.buckets)
		m.byHash[hash] = i
		m.buckets = append(m.buckets, bucket{first: r.data})
	}
	m.bucketOf = append(m.bucketOf, i)

	b := &m.buckets[i]
	b.differs = b.differs || (exists && !bytes.Equal(b.first, r.data))
	return b
}

// unsettled decodes the records that are not plainly equal to one on the other side.
func (m *matcher) unsettled(records []record, bucketOf []int) (rows [][]string) {
	for i, r := range records {
		if !m.buckets[bucketOf[i]].plainlyEqual() {
			rows = append(rows, m.ours.layout.row(r.data))
		}
	}
	return rows
}

// confirmedDoubtful returns those of their doubtful lines that are rows of ours which they otherwise lack.
func (m *matcher) confirmedDoubtful(ours []record) (rows [][]string) {
	if len(m.theirs.doubtful) == 0 {
		return nil
	}

	used := map[string]int{}
	for i, r := range ours {
		if m.buckets[m.bucketOf[i]].theirCount == 0 && used[string(r.data)] < m.theirs.doubtful[string(r.data)] {
			used[string(r.data)]++
			rows = append(rows, m.ours.layout.row(r.data))
		}
	}
	return rows
}
