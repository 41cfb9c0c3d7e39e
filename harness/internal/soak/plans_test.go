package soak

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	. "github.com/mynah-indexer/mynah/harness/testkit"
)

func TestSeedsThatOnceFoundAFault(t *testing.T) {
	t.Parallel()
	for seed, fault := range map[uint64]string{
		431:    "a replay needed all receipts to have come in one way",
		767:    "a replay had no head once every answer of logs was overruled",
		1570:   "an unresolved document in the hot store was not asked for again",
		1990:   "a follower's receipts came in both ways",
		2239:   "a second search for children left logs on the tape that no header dated",
		3261:   "a power loss kept the marker of the hot store's manifest, but not the file",
		2398:   "exact replay resealed a span whose resealing a crash had undone",
		100532: "receipts displaced a believed answer of logs, and its state-sync log",
		989:    "state-sync logs with another fork's hash were dropped",
		20:     "receipts that were fetched for their own table displaced the logs, and their state-sync log",
		1331:   "a null round among the headers of a probe hid a pruned history",
		242:    "a replay looked past the end of its tape for the block after two null rounds",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			// A change to the fetcher moves its requests, so each trouble also starts at earlier ones.
			for _, divisor := range QuickOrFull([]int{1, 2}, []int{1, 2, 3, 5}) {
				p := drawPassingTrouble(seed, nil)
				for i, trouble := range p.troubles {
					if _, _, onDisk := trouble.onDisk(); !onDisk {
						p.troubles[i].at /= divisor
					}
				}
				if _, err := carryOut(t.Context(), Options{}, p); err != nil {
					t.Errorf("with troubles %d times as early: %v", divisor, err)
				}
			}
		})
	}
}

func TestATapeReplaysAnAddressThatBeginsWithDC(t *testing.T) {
	t.Parallel()
	// This chain's registry is 0xdcc011…, which holds the prefix xdc of another dialect.
	_, err := carryOut(t.Context(), Options{}, drawPassingTrouble(189, nil).with(nil))
	Check(t, err)
}

// explain spells out an endpoint trial.
func explain(p *plan) string {
	text := p.String()
	for _, limits := range p.limitsIn(0) {
		text += "\nendpoint " + setFields(limits)
	}
	settings := p.lives[0].settings
	return fmt.Sprintf("%s\npath %s, window %d, concurrency %d", text, settings.Path, settings.Window, settings.Concurrency)
}

func TestEachLastingTroubleFiresAndLosesNoRow(t *testing.T) {
	t.Parallel()
	for i, kind := range slices.Sorted(maps.Keys(lastingKinds)) {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			const mostTries = 20
			wanted := QuickOrFull(1, 6)
			for try := 0; wanted > 0; try++ {
				if try == mostTries {
					t.Fatal("it hardly ever fires")
				}

				seed := uint64(i*mostTries + try)
				p := drawTrialOf(seed, newDice(seed, lastingStream), kind)
				fired, err := carryOut(t.Context(), Options{}, p)
				if err != nil {
					t.Errorf("%v\n%s", err, explain(p))
				}
				if fired[kind] > 0 {
					wanted--
				}
			}
		})
	}
}

// Spot checks are a sample, so they are held to a rate: with a provider that
// spoils a tenth of 200 answers or more, 99 runs in 100 keep every promise.
func TestAProviderThatSpoilsATenthOfItsAnswersIsCaught(t *testing.T) {
	t.Parallel()
	seeds := QuickOrFull(6, 30)
	if os.Getenv("MYNAH_SOAK") != "" {
		seeds = 500
	}

	var spoilt, missed atomic.Int64
	var workers errgroup.Group
	workers.SetLimit(2)
	for seed := range uint64(seeds) {
		workers.Go(func() error {
			d := newDice(seed, lastingStream)
			kind := pick(d, "answers-lose-some-logs", "answers-lose-some-logs", "answers-lose-all-logs")
			p := drawTrialOf(seed, d, kind)
			// The provider is alone, so that it gives all of the answers.
			first := &p.lives[0]
			first.limits = first.limits[:1]
			first.limits[0].SpoilRate = 0.1
			first.settings.Endpoints = first.settings.Endpoints[:1]

			fired, err := carryOut(t.Context(), Options{}, p)
			if fired[kind] > 0 {
				spoilt.Add(1)
			}
			if err != nil {
				missed.Add(1)
				t.Logf("seed %d: %v\n%s", seed, err, explain(p))
			}
			return t.Context().Err()
		})
	}
	Check(t, workers.Wait())

	t.Logf("%d seeds, %d with spoilt answers, %d not caught", seeds, spoilt.Load(), missed.Load())
	if spoilt.Load() < int64(seeds) || 100*missed.Load() > int64(seeds) {
		t.Fail()
	}
}
