package qos

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"testing"
)

const midnight = 1767225600 // 2026-01-01

func elements(t *testing.T, document []byte) (all []map[string]any) {
	t.Helper()
	if err := json.Unmarshal(document, &all); err != nil {
		t.Fatal(err)
	}
	return all
}

func within(t *testing.T, what string, got, low, high int) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: %d, want %d to %d", what, got, low, high)
	}
}

func TestDocumentsHaveTheRealSize(t *testing.T) {
	for seed := range uint64(3) {
		feed := Feed{Seed: seed, Start: midnight, Days: 1, Scale: 1}
		postings := feed.Postings()
		within(t, "postings", len(postings), 600, 600)
		attempts, results := feed.Document(postings[0]), feed.Document(postings[1])
		within(t, "attempt bytes", len(attempts), 1_500_000, 1_900_000)
		within(t, "result bytes", len(results), 550_000, 650_000)
		within(t, "results", len(elements(t, results)), 1050, 1150)
		within(t, "result fields", len(elements(t, results)[0]), 15, 15)
		all, wallets := elements(t, attempts), map[any]bool{}
		for _, element := range all {
			wallets[element["indexer_wallet"]] = true
		}
		within(t, "attempts", len(all), 2500, 2900)
		within(t, "attempt fields", len(all[0]), 18, 18)
		within(t, "indexers", len(wallets), 56, 56)
		if !bytes.Contains(attempts, []byte("e-05")) || !bytes.Contains(attempts, []byte(":null")) {
			t.Error("want exponents and nulls")
		}
	}
}

func TestTheSeedDecidesTheFeed(t *testing.T) {
	feed := Feed{Seed: 1, Start: midnight, Days: 1, Scale: 0.02, Mishaps: true}
	other := feed
	other.Seed++
	p := feed.Postings()[0]
	if first := feed.Postings(); !slices.Equal(first, feed.Postings()) || slices.Equal(first, other.Postings()) {
		t.Error("postings do not follow the seed")
	}
	if first := feed.Document(p); !bytes.Equal(first, feed.Document(p)) || bytes.Equal(first, other.Document(p)) {
		t.Error("documents do not follow the seed")
	}
}

func TestADayHasEveryMishap(t *testing.T) {
	feed := Feed{Seed: 1, Start: midnight, Days: 1, Scale: 0.02, Mishaps: true}
	got, sound, senders := map[string]int{}, map[Posting][]byte{}, map[Sender]bool{}
	for _, p := range feed.Postings() {
		document, slot := feed.Document(p), Posting{Topic: p.Topic, BucketEnd: p.BucketEnd}
		senders[p.Sender] = true
		switch {
		case p.Sender == Stranger:
			got["stranger"]++
		case p.Reverted:
			got["reverted"]++
		case len(document) == 0:
			got["empty"]++
		case !json.Valid(document):
			got["cut off"]++
		case sound[slot] != nil && !bytes.Equal(sound[slot], document):
			got["revised"]++
		case feed.Slow(p):
			got["slow"]++
		case feed.Stalls(p):
			got["stalls"]++
		case p.BucketEnd <= midnight+day:
			sound[slot] = document
		}
	}
	want := map[string]int{"stranger": 4, "reverted": 1, "empty": 1, "cut off": 1, "revised": 1, "slow": 1, "stalls": 1}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	within(t, "other sound documents", len(sound), 565, 569)
	within(t, "senders", len(senders), 3, 3)
}

func TestFourDaysHaveOneOutage(t *testing.T) {
	for seed := range uint64(200) {
		postings := Feed{Seed: seed, Start: midnight, Days: 4, Mishaps: true}.Postings()
		var ends []uint64
		for i, p := range postings {
			if i > 0 && p.Time <= postings[i-1].Time {
				t.Fatalf("seed %d: posting %d is out of order", seed, i)
			}
			ends = append(ends, p.BucketEnd)
		}
		slices.Sort(ends)
		outages := 0
		for i := 1; i < len(ends); i++ {
			if silence := int(ends[i]-ends[i-1]) - bucket; silence > hour {
				within(t, "outage", silence, 37*hour, 59*hour)
				outages++
			}
		}
		within(t, "outages", outages, 1, 1)
	}
}

func BenchmarkDocument(b *testing.B) {
	feed := Feed{Start: midnight, Days: 1, Scale: 1}
	p := feed.Postings()[0]
	for b.Loop() {
		b.SetBytes(int64(len(feed.Document(p))))
	}
}
