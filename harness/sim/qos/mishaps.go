package qos

import "slices"

// outage returns the time of which no bucket is posted. It begins on the second
// day and is over by the fourth. Whole hours leave each day either no bucket or
// enough for all its mishaps.
func (f Feed) outage() (from, to uint64) {
	if !f.Mishaps || f.Days < 4 {
		return 0, 0
	}

	random := f.random(forOutage)
	from = f.Start + day + (2+random.Uint64N(7))*hour
	return from, from + (37+random.Uint64N(23))*hour
}

// postingsWithMishaps returns a day's postings with every mishap among them. A posting
// that must not count is placed where counting it would change the figures.
func (f Feed) postingsWithMishaps(midnight uint64, bucketEnds []uint64) []Posting {
	random := f.random(forMishaps, midnight)

	// A few buckets in a row are never posted.
	gapLength := 2 + random.IntN(3)
	gapStart := 1 + random.IntN(len(bucketEnds)-gapLength-1)
	missing := bucketEnds[gapStart]
	bucketEnds = slices.Delete(bucketEnds, gapStart, gapStart+gapLength)
	postings := f.ordinaryPostings(bucketEnds)

	// No bucket is picked twice, so that one mishap never hides another.
	unpicked := random.Perm(len(bucketEnds))
	pick := func(topic string) *Posting {
		i := 2 * unpicked[0]
		unpicked = unpicked[1:]
		if topic == ResultsTopic {
			i++
		}
		return &postings[i]
	}

	pick(AttemptsTopic).kind = slow
	pick(AttemptsTopic).kind = stalling
	pick([]string{AttemptsTopic, ResultsTopic}[random.IntN(2)]).kind = empty

	broken := pick(AttemptsTopic)
	repaired := *broken
	repaired.Time += 2 * minute
	broken.kind = cutOff

	repeated := *pick(AttemptsTopic)
	repeated.Time += 20 * minute
	repeated.kind = revised

	reverted := wildAheadOf(*pick(AttemptsTopic))
	reverted.Reverted = true

	// The stranger both gets in before the publisher and fills a gap.
	for _, p := range f.ordinaryPostings([]uint64{pick(AttemptsTopic).BucketEnd, missing}) {
		forged := wildAheadOf(p)
		forged.Sender = Stranger
		postings = append(postings, forged)
	}
	return append(postings, repaired, repeated, reverted)
}

// wildAheadOf returns a posting for the same bucket that comes earlier and has figures far off.
func wildAheadOf(p Posting) Posting {
	p.Time -= minute
	p.kind = wild
	return p
}
