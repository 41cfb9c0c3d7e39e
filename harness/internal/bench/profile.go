package bench

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/mynah-indexer/mynah/reports"
)

const cpuProfile = "cpu.pprof"

// StartProfiles writes this process's CPU and heap profiles and its execution trace into dir.
func StartProfiles(dir string) (stop func() error, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	var files [3]*os.File
	for i, name := range []string{cpuProfile, "heap.pprof", "trace.out"} {
		if files[i], err = os.Create(filepath.Join(dir, name)); err != nil {
			return nil, err
		}
	}
	return func() error {
		pprof.StopCPUProfile()
		trace.Stop()
		return errors.Join(pprof.Lookup("allocs").WriteTo(files[1], 0), files[0].Close(), files[1].Close(), files[2].Close())
	}, errors.Join(pprof.StartCPUProfile(files[0]), trace.Start(files[2]))
}

// stageOf says which stage a function is part of. A sample belongs to the
// innermost function that is part of any.
var stageOf = []struct{ stage, function string }{
	{"replayer", "mynah/tapes."},
	{"parse", "mynah/indexer/rpc."},
	{"prove", "mynah/indexer/ipfs."},
	{"decode", "mynah/indexer/decode."},
	{"digest", "mynah/indexer/rows.(*Batch).Leaves"},
	{"hot store", "mynah/indexer/hot."},
	{"hot store", "cockroachdb/pebble/v2."},
	{"seal", "mynah/indexer/segment."},
	{"runtime and the rest", ""},
}

// readStages divides a run's CPU profile among the stages. Timers would not do:
// with more goroutines than cores they measure the scheduler.
func readStages(dir string) ([]reports.Stage, error) {
	data, err := os.ReadFile(filepath.Join(dir, cpuProfile))
	if err != nil {
		return nil, err
	}
	p, err := profile.ParseData(data)
	if err != nil {
		return nil, err
	}
	seconds := map[string]float64{}
	for _, sample := range p.Sample {
		seconds[sampleStage(sample)] += float64(sample.Value[1]) / 1e9
	}
	var stages []reports.Stage
	for _, s := range stageOf {
		if seconds[s.stage] > 0 {
			stages = append(stages, reports.Stage{Name: s.stage, Seconds: seconds[s.stage], Harness: s.stage == "replayer"})
			delete(seconds, s.stage)
		}
	}
	return stages, nil
}

func sampleStage(sample *profile.Sample) string {
	last := len(stageOf) - 1
	for _, location := range sample.Location {
		for _, line := range location.Line {
			if i := slices.IndexFunc(stageOf[:last], func(s struct{ stage, function string }) bool { return strings.Contains(line.Function.Name, s.function) }); i >= 0 {
				return stageOf[i].stage
			}
		}
	}
	return stageOf[last].stage
}
