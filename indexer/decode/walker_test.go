package decode

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/go-faster/jx"
)

// measurements returns a synthetic document in the shape of the QoS oracle's: many objects with the same keys, mostly numbers.
func measurements() (document []byte, keys []string) {
	for i := range 16 {
		keys = append(keys, fmt.Sprint("avg_indexer_measure_", i))
	}
	keys = append(keys, "indexer_wallet", "chain")

	random := rand.New(rand.NewPCG(1, 1))
	var objects [][]byte
	for range 1000 {
		object := fmt.Appendf(nil, `{"indexer_wallet":"0x%040x","chain":"mainnet"`, random.IntN(50))
		for _, key := range keys[:16] {
			object = fmt.Appendf(object, `,%q:%.*f`, key, random.IntN(2)*12, 1000*random.Float64())
		}
		objects = append(objects, append(object, '}'))
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(objects, []byte(","))), keys
}

// Each of these two ways to walk a document returns the total size of the keys' values.

func walkWithWalker(document []byte, keys []string) (size int) {
	w := objectWalker{text: document, keys: keys}
	values := make([]span, len(keys))
	for more := w.take('['); more && w.object(values); more = w.take(',') {
		for _, value := range values {
			size += value.end - value.start
		}
	}
	return size
}

func walkWithLibrary(document []byte, keys []string) (size int) {
	columns := map[string]int{}
	for i, key := range keys {
		columns[key] = i
	}

	values := make([]jx.Raw, len(keys))
	member := func(d *jx.Decoder, key []byte) (err error) {
		column, wanted := columns[string(key)]
		if !wanted {
			return d.Skip()
		}
		values[column], err = d.Raw()
		return err
	}

	_ = jx.DecodeBytes(document).Arr(func(d *jx.Decoder) error {
		clear(values)
		err := d.ObjBytes(member)
		for _, value := range values {
			size += len(value)
		}
		return err
	})
	return size
}

// BenchmarkObjectWalker shows what the walker saves over the library, which is its only reason to exist.
func BenchmarkObjectWalker(b *testing.B) {
	document, keys := measurements()

	var ratios []float64
	for b.Loop() {
		start := time.Now()
		ours := walkWithWalker(document, keys)
		middle := time.Now()
		theirs := walkWithLibrary(document, keys)
		ratios = append(ratios, float64(time.Since(middle))/float64(middle.Sub(start)))

		if ours != theirs || ours == 0 {
			b.Fatalf("the walker found %d bytes of values, and the library %d", ours, theirs)
		}
	}

	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], "times-as-fast-as-jx")
}
