package main

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/mynah-indexer/mynah/ci/overlay"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

func TestTheSlowdownStillFitsTheDecoder(t *testing.T) {
	t.Parallel()
	Must(overlay.Apply(filepath.Join("../..", decoder), slowingEdits...))(t)
}

func TestTheSeriesForThreePercentFailWhenTheyShould(t *testing.T) {
	t.Parallel()
	const unclear = 3
	for _, c := range []struct {
		key    string
		exits  map[int]int
		passes bool
	}{
		{key: "slower3", exits: map[int]int{exitSlower: 9, unclear: 1}, passes: true},
		{key: "slower3", exits: map[int]int{exitSlower: 8, exitPassed: 2}},
		{key: "same3", exits: map[int]int{exitPassed: 49, unclear: 1}, passes: true},
		{key: "same3", exits: map[int]int{exitPassed: 49, exitSlower: 1}},
		{key: "same3", exits: map[int]int{unclear: 50}},
	} {
		var outcomes []outcome
		for exit, count := range c.exits {
			outcomes = append(outcomes, slices.Repeat([]outcome{{exit: exit}}, count)...)
		}

		s := Must(choose(allSeries(10), c.key))(t)[0]
		if _, err := s.judge(outcomes); (err == nil) != c.passes || s.tries != len(outcomes) {
			t.Errorf("%+v: %d tries, and %v", c, s.tries, err)
		}
	}
}
