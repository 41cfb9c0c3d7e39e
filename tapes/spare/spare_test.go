package spare_test

import (
	"slices"
	"testing"

	"github.com/mynah-indexer/mynah/tapes/spare"
)

func TestAListKeepsWhatFitsAndNeverWaits(t *testing.T) {
	t.Parallel()
	list := make(spare.List[int], 2)
	for _, value := range []int{1, 2, 3} {
		list.Put(value)
	}
	if got := []int{list.Get(), list.Get(), list.Get()}; !slices.Equal(got, []int{1, 2, 0}) {
		t.Errorf("the list gave %v", got)
	}
}
