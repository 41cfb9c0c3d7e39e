package fetch

import (
	"errors"
	"math"
	"time"

	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/source"
)

const (
	// strata is how many equal parts of a range are sampled, each with one window in its middle.
	strata = 12
	// sampleWidth is the width of such a window if only logs are fetched, and sampleBlocks if every block is.
	sampleWidth  = 2000
	sampleBlocks = 4
	// sampleCalls is about the most calls that one window should take. Later ones are narrowed to fit.
	sampleCalls = 20

	logsMethod = "eth_getLogs"
	// headMethod goes with a request for logs only near the head, so a sample says nothing about it.
	headMethod = "eth_blockNumber"
)

// Estimate is what a backfill is expected to take.
type Estimate struct {
	From uint64 `json:"from_block"`
	To   uint64 `json:"to_block"`
	// Sampled is the number of blocks that were fetched, and Spent the traffic that this took.
	Sampled uint64    `json:"sampled_blocks"`
	Spent   rpc.Stats `json:"spent"`

	Rows uint64 `json:"rows"`
	// Calls is by method.
	Calls map[string]uint64 `json:"calls"`
	Time  time.Duration     `json:"time_ns"`
	// LacksChildren says that the figures leave out the factories' children that were created outside the sample.
	LacksChildren bool `json:"lacks_children,omitempty"`
}

// sample is one window that stands for a stratum.
type sample struct {
	from, to uint64
	rows     int
	bytes    int
	traffic  map[string]rpc.Traffic
	took     time.Duration
}

func (s *sample) blocks() float64 { return float64(s.to - s.from + 1) }

// Estimate fetches a few windows of the blocks from to to, and works out what all would take.
// The fetcher's settings should have no checks, whose cost is worked out too.
func (f *Fetcher) Estimate(from, to uint64) (Estimate, error) {
	e := Estimate{From: from, To: to, Calls: map[string]uint64{}, LacksChildren: len(f.nest.Factories) > 0}
	if from > to {
		return e, nil
	}
	f.Clients.Chain.NoteFinal(to)

	count := min(strata, to-from+1)
	stratum := (to - from + 1) / count
	samples, err := f.sampleStrata(from, stratum, count)
	if err != nil {
		return e, err
	}
	if err := f.probeSpan(samples, from, to, stratum); err != nil {
		return e, err
	}

	e.Spent = f.Clients.Stats()
	f.extrapolate(&e, samples, float64(to-from+1)/float64(count))
	return e, nil
}

func (f *Fetcher) sampleStrata(from, stratum, count uint64) ([]*sample, error) {
	width := uint64(sampleWidth)
	if f.ReadsEveryBlock() {
		width = sampleBlocks
	}
	width = min(width, max(1, stratum/16))

	var samples []*sample
	for i := range count {
		start := from + i*stratum + (stratum-width)/2
		if err := f.Discover(start, start+width-1); err != nil {
			return nil, err
		}
		s, err := f.sample(start, start+width-1)
		if err != nil {
			return nil, err
		}
		samples = append(samples, s)

		var calls uint64
		for _, traffic := range s.traffic {
			calls += traffic.Calls
		}
		width = max(1, min(width, width*sampleCalls/max(calls, 1)))
	}
	return samples, nil
}

// sample fetches as many of the blocks from to to as the endpoints serve at once.
func (f *Fetcher) sample(from, to uint64) (*sample, error) {
	for {
		before := f.Clients.Stats()
		started := f.loop.Now()
		w, bytes, err := f.window(from, to)
		if narrow, ok := errors.AsType[*rpc.NarrowError](err); ok {
			to = narrow.To
			continue
		}
		if err != nil {
			return nil, err
		}

		s := &sample{from: from, to: to, rows: w.Batch.Len(), bytes: bytes, took: f.loop.Now() - started}
		s.traffic = f.Clients.Stats().Since(before).Methods
		f.recycle(w.Batch)
		return s, nil
	}
}

// probeSpan asks for a wide range where logs are fewest, so that the client learns the endpoints' limit.
func (f *Fetcher) probeSpan(samples []*sample, from, to, stratum uint64) error {
	quietest := samples[0]
	for _, s := range samples {
		if s.bytes < quietest.bytes {
			quietest = s
		}
	}

	width := min(stratum, uint64(f.settledWidth(quietest)))
	start := max(from, min(quietest.from, to+1-width))
	for end := start + width - 1; end > start; {
		logs, err := f.Clients.Chain.Logs(f.rowLogs.Filters(start, end))
		narrow, isTooWide := errors.AsType[*rpc.NarrowError](err)
		if !isTooWide {
			logs.Release()
			return err
		}
		end = narrow.To
	}
	return nil
}

// settledWidth is the width that a scan would come to where the blocks are like a sample's.
func (f *Fetcher) settledWidth(s *sample) float64 {
	width := float64(min(f.options.Settings.Window, f.Clients.Chain.Span()))
	if s.rows > 0 || f.sources.EveryBlock() != source.Nothing || f.Findings != nil {
		width = min(width, float64(f.Clients.Chain.TargetSize())*s.blocks()/float64(max(s.bytes, 1)))
	}
	return max(1, width)
}

// extrapolate takes each sample to stand for a stratum of so many blocks.
// Logs are asked for once in each window, and all else once for each block or row.
func (f *Fetcher) extrapolate(e *Estimate, samples []*sample, stratum float64) {
	calls := map[string]float64{}
	var rows, requests, bytes float64

	for _, s := range samples {
		e.Sampled += s.to - s.from + 1
		perBlock := stratum / s.blocks()
		perWindow := math.Ceil(stratum / f.settledWidth(s))
		rows += float64(s.rows) * perBlock

		for method, traffic := range s.traffic {
			if method == headMethod {
				continue
			}
			if s.rows > 0 || method != logsMethod {
				bytes += float64(traffic.Bytes) * perBlock
			}

			if method == logsMethod {
				calls[method] += float64(traffic.Calls) * perWindow
				requests += float64(traffic.Requests) * perWindow
			} else {
				calls[method] += float64(traffic.Calls) * perBlock
				requests += max(float64(traffic.Requests)*perWindow, float64(traffic.Calls)*perBlock/rpc.MaxBatch)
			}
		}
	}

	if !f.options.Settings.Prove {
		checks := rpc.ExpectedChecks(calls[logsMethod])
		calls[logsMethod] += checks
		requests += checks
	}
	for method, count := range calls {
		e.Calls[method] = uint64(math.Ceil(count))
	}
	e.Rows = uint64(rows)

	roundTrip, perByte := speedOf(samples)
	e.Time = time.Duration((requests*roundTrip + bytes*perByte) / float64(f.options.Settings.Concurrency))
	e.Time = max(e.Time, f.Clients.Chain.TimeFor(e.TotalCalls()))
}

// TotalCalls adds up the calls of all methods.
func (e *Estimate) TotalCalls() (total uint64) {
	for _, count := range e.Calls {
		total += count
	}
	return total
}

// speedOf returns the nanoseconds that a request takes by itself, and those that each byte adds.
func speedOf(samples []*sample) (roundTrip, perByte float64) {
	fastest := samples[0].took
	for _, s := range samples {
		fastest = min(fastest, s.took)
	}

	var extra, bytes float64
	for _, s := range samples {
		if s.rows > 0 {
			extra += float64(s.took - fastest)
			bytes += float64(s.bytes)
		}
	}
	return float64(fastest), extra / max(bytes, 1)
}
