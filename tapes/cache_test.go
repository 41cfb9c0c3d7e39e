package tapes

import "testing"

func TestACacheGrowsOnlyForRecordsThatComeBack(t *testing.T) {
	t.Parallel()
	const size = cacheBytes / 2
	var c cache[int]
	loads := 0
	read := func(record int) {
		c.release(c.acquire(record, func() (int, int, error) {
			loads++
			return record, size, nil
		}), false)
	}

	for record := range 100 {
		read(record)
	}
	if c.idleBytes > cacheBytes {
		t.Errorf("%d bytes are kept of records that were each read once", c.idleBytes)
	}

	loads = 0
	for i := range 600 {
		read(1000 + i%6)
	}
	if loads > 12 {
		t.Errorf("six records in turn were loaded %d times", loads)
	}

	for i := range 600 {
		read(2000 + i%50)
	}
	if c.idleBytes > cacheBytes+maxExtraBytes {
		t.Errorf("%d bytes are kept", c.idleBytes)
	}
}
