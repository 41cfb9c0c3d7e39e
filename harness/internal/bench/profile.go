package bench

import (
	"errors"
	"os"
	"path/filepath"
	"runtime/pprof"
	"runtime/trace"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/mynah-indexer/mynah/reports"
)

const cpuProfile = "cpu.pprof"

// StartProfiles writes this process's CPU profile and execution trace into dir
// until stop is called, and then its heap profile.
func StartProfiles(dir string) (stop func() error, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}

	cpu, cpuErr := os.Create(filepath.Join(dir, cpuProfile))
	heap, heapErr := os.Create(filepath.Join(dir, "heap.pprof"))
	execution, executionErr := os.Create(filepath.Join(dir, "trace.out"))
	if err := errors.Join(cpuErr, heapErr, executionErr); err != nil {
		return nil, err
	}

	if err := pprof.StartCPUProfile(cpu); err != nil {
		return nil, err
	}
	if err := trace.Start(execution); err != nil {
		return nil, err
	}

	stop = func() error {
		pprof.StopCPUProfile()
		trace.Stop()
		err := pprof.Lookup("allocs").WriteTo(heap, 0)
		return errors.Join(err, cpu.Close(), heap.Close(), execution.Close())
	}
	return stop, nil
}

// A stage is a part of a backfill, known in a profile by the names of its functions.
type stage struct {
	name string
	// A function is part of the stage if its name holds one of these texts.
	functions []string
	// harness marks work that a live run would not do.
	harness bool
}

// stages is in the order of the pipeline.
var stages = []stage{
	{name: "replayer", functions: []string{"mynah/tapes"}, harness: true},
	{name: "parse", functions: []string{"/rpc."}},
	{name: "prove", functions: []string{"/ipfs."}},
	{name: "decode", functions: []string{"/decode."}},
	{name: "digest", functions: []string{"/rows.(*Batch).Leaves"}},
	{name: "hot store", functions: []string{"/hot.", "cockroachdb/pebble/v2."}},
	{name: "seal", functions: []string{"/segment."}},
	{name: otherStage},
}

const otherStage = "runtime and the rest"

// readStages divides a run's CPU profile among the stages. Timers would not do,
// because with more goroutines than cores they measure the scheduler.
func readStages(dir string) ([]reports.Stage, error) {
	data, err := os.ReadFile(filepath.Join(dir, cpuProfile))
	if err != nil {
		return nil, err
	}
	parsed, err := profile.ParseData(data)
	if err != nil {
		return nil, err
	}

	// A sample's values are a count and then a time in nanoseconds.
	spent := map[string]time.Duration{}
	for _, sample := range parsed.Sample {
		spent[stageOf(sample)] += time.Duration(sample.Value[1])
	}

	var found []reports.Stage
	for _, s := range stages {
		if spent[s.name] > 0 {
			found = append(found, reports.Stage{Name: s.name, Seconds: spent[s.name].Seconds(), Harness: s.harness})
		}
	}
	return found, nil
}

// stageOf returns the stage of the innermost function on a sample's stack that is part of any.
func stageOf(sample *profile.Sample) string {
	for _, location := range sample.Location {
		for _, line := range location.Line {
			inName := func(text string) bool { return strings.Contains(line.Function.Name, text) }
			for _, s := range stages {
				if slices.ContainsFunc(s.functions, inName) {
					return s.name
				}
			}
		}
	}
	return otherStage
}
