package api

import (
	"errors"
	"testing"
	"time"
)

func TestWorkThatFindsNoSlotIsRefused(t *testing.T) {
	t.Parallel()
	nothing := func() error { return nil }
	brief := newSlots(1, time.Millisecond)
	err := brief.with(t.Context(), func() error { return brief.with(t.Context(), nothing) })
	if !errors.Is(err, errOverloaded) {
		t.Errorf("after waiting: %v", err)
	}
	if err := brief.with(t.Context(), nothing); err != nil {
		t.Errorf("the slot was not given back: %v", err)
	}

	// With a full queue there is no waiting, or this would take an hour.
	patient := newSlots(1, time.Hour)
	patient.waiting.TryAcquire(waitersPerSlot)
	err = patient.with(t.Context(), func() error { return patient.with(t.Context(), nothing) })
	if !errors.Is(err, errOverloaded) {
		t.Errorf("with a full queue: %v", err)
	}
}
