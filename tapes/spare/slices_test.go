package spare_test

import (
	"testing"

	"github.com/mynah-indexer/mynah/tapes/spare"
)

const kib = 1 << 10

func TestTheSliceThatFitsBestIsReused(t *testing.T) {
	s := spare.NewSlices[byte](1024 * kib)
	for _, size := range []int{500 * kib, 20 * kib, 40 * kib} {
		s.Put(make([]byte, 7, size))
	}

	for _, c := range []struct{ asked, want int }{
		{asked: 30 * kib, want: 40 * kib},
		{asked: 32 * kib, want: 36 * kib}, // The largest is left alone.
		{asked: 20 * kib, want: 20 * kib},
		{asked: 200 * kib, want: 500 * kib},
		{asked: 200 * kib, want: 225 * kib}, // None is handed out twice.
	} {
		if got := s.Get(c.asked); len(got) != 0 || cap(got) != c.want {
			t.Errorf("%+v: got %d of %d", c, len(got), cap(got))
		}
	}
}

func TestNoMoreThanTheLimitIsKept(t *testing.T) {
	s := spare.NewSlices[uint64](8 * 100 * kib)
	for _, size := range []int{30 * kib, 50 * kib, 40 * kib, 101 * kib} {
		s.Put(make([]uint64, size))
	}

	for _, want := range []int{40 * kib, 50 * kib, 27 * kib} {
		if got := cap(s.Get(24 * kib)); got != want {
			t.Errorf("got room for %d, not %d", got, want)
		}
	}
}

func TestMoveKeepsTheElementsAndTheOldSlice(t *testing.T) {
	s := spare.NewSlices[byte](1024 * kib)
	old := append(make([]byte, 0, 10*kib), "text"...)

	if moved := s.Move(old, 20*kib); string(moved) != "text" || cap(moved) < 20*kib {
		t.Errorf("%q with room for %d", moved, cap(moved))
	}
	if reused := s.Get(10 * kib); &reused[:1][0] != &old[0] {
		t.Error("the old slice was not kept")
	}
}
