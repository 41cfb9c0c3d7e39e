package loop_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/loop"
)

func skippingWorld() env.World {
	world := env.NewWorld(nil, nil)
	world.Clock = &env.SkippingClock{}
	return world
}

func TestSleepersWakeInTheOrderOfTheirTimes(t *testing.T) {
	var woken []int
	err := loop.Run(t.Context(), skippingWorld(), func(l *loop.Loop) error {
		hours := []int{3, 1, 2}
		return l.Each(len(hours), len(hours), func(i int) error {
			l.Sleep(time.Duration(hours[i]) * time.Hour)
			woken = append(woken, hours[i])
			return nil
		})
	})
	if err != nil || !slices.Equal(woken, []int{1, 2, 3}) {
		t.Fatal(woken, err)
	}
}

func TestEachKeepsToItsLimitAndStopsAtAnError(t *testing.T) {
	failure := errors.New("planted")
	var running, most, started int

	err := loop.Run(t.Context(), skippingWorld(), func(l *loop.Loop) error {
		return l.Each(100, 4, func(i int) error {
			started++
			running++
			most = max(most, running)
			l.Sleep(time.Second)
			running--

			if i == 10 {
				return failure
			}
			return nil
		})
	})
	if !errors.Is(err, failure) || most != 4 || running != 0 || started > 16 {
		t.Fatal(err, most, running, started)
	}
}

func TestOffloadedWorkHasEndedWhenACancelledRunReturns(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := false

	err := loop.Run(ctx, skippingWorld(), func(l *loop.Loop) error {
		l.Offload(func(ctx context.Context) {
			cancel()
			<-ctx.Done()
			ended = true
		})
		l.Until(func() bool { return false })
		return nil
	})
	if !errors.Is(err, context.Canceled) || !ended {
		t.Fatal(err, ended)
	}
}
