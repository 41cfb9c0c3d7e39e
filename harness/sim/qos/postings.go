package qos

import (
	"cmp"
	"slices"
)

// Postings returns the feed's postings, each later than the one before. They go
// on for an hour of buckets past the last day, so that every day settles.
func (f Feed) Postings() []Posting {
	var postings []Posting
	end := f.Start + uint64(f.Days)*day
	for midnight := f.Start; midnight < end; midnight += day {
		buckets := f.bucketEnds(midnight, midnight+day)
		if f.Mishaps && len(buckets) > 0 {
			postings = append(postings, f.postingsWithMishaps(midnight, buckets)...)
		} else {
			postings = append(postings, f.ordinaryPostings(buckets)...)
		}
	}
	postings = append(postings, f.ordinaryPostings(f.bucketEnds(end, end+hour))...)

	slices.SortStableFunc(postings, func(a, b Posting) int { return cmp.Compare(a.Time, b.Time) })

	// No two postings share a second, and the publisher changes its account on the first day.
	handover := f.Start + 13*hour
	for i := range postings {
		p := &postings[i]
		if i > 0 {
			p.Time = max(p.Time, postings[i-1].Time+1)
		}
		if p.Sender == OldPublisher && p.Time >= handover {
			p.Sender = NewPublisher
		}
	}
	return postings
}

// bucketEnds lists the buckets between two times, less those of the outage.
func (f Feed) bucketEnds(from, to uint64) []uint64 {
	outageFrom, outageTo := f.outage()
	var ends []uint64
	for start := from; start < to; start += bucket {
		if start < outageFrom || start >= outageTo {
			ends = append(ends, start+bucket)
		}
	}
	return ends
}

func (f Feed) ordinaryPostings(bucketEnds []uint64) []Posting {
	var postings []Posting
	for _, end := range bucketEnds {
		sent := end + 30*minute + f.random(forTiming, end).Uint64N(minute)
		postings = append(postings,
			Posting{Time: sent, Topic: AttemptsTopic, BucketEnd: end},
			Posting{Time: sent + 10, Topic: ResultsTopic, BucketEnd: end})
	}
	return postings
}
