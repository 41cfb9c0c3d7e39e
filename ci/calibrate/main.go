// Command calibrate measures how well `mynah bench compare` tells builds apart
// while the machine is loaded. Run it with `make calibrate`.
//
// It compares the shipped build many times with itself, with a build that has lost
// its parallelism, and with builds whose decoder does 5% and 3% more work. It fails
// if too few tries of any series give the right verdict.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mynah-indexer/mynah/ci/overlay"
	"github.com/mynah-indexer/mynah/reports"
)

const (
	shipped = "bin/mynah"
	tape    = "ci/transfers.tape"

	exitPassed = 0
	exitSlower = 1
)

// A series is a number of tries of one comparison.
type series struct {
	// key names the series in -only.
	key   string
	title string
	tries int

	// toCatch is the slowdown that the comparison is asked to catch.
	toCatch float64
	// extraCPU is the slowdown that is planted in the candidate.
	extraCPU  float64
	oneThread bool

	// wantExit must be the exit code in at least this share of the tries.
	wantExit int
	share    float64
	// noFalseAlarm fails the series if any try says that the candidate is slower.
	noFalseAlarm bool
}

func allSeries(tries int) []series {
	return []series{
		{key: "serial", title: "no parallelism", tries: max(1, tries/3), toCatch: 0.05, oneThread: true, wantExit: exitSlower, share: 1},
		{key: "same", title: "the same build", tries: 2 * tries, toCatch: 0.05, wantExit: exitPassed, share: 0.95},
		{key: "slower", title: "5% more CPU, in the decoder", tries: tries, toCatch: 0.05, extraCPU: 0.05, wantExit: exitSlower, share: 0.9},
		{key: "same3", title: "the same build, catching 3%", tries: 5 * tries, toCatch: 0.03, wantExit: exitPassed, share: 0.9, noFalseAlarm: true},
		{key: "slower3", title: "3% more CPU, in the decoder", tries: tries, toCatch: 0.03, extraCPU: 0.03, wantExit: exitSlower, share: 0.9},
	}
}

func main() {
	tries := flag.Int("tries", 10, "tries of each slowed build; the build against itself gets more")
	only := flag.String("only", "", "run some of the series: any of serial, same, slower, same3 and slower3, with commas")
	flag.Parse()

	if err := calibrate(max(1, *tries), *only); err != nil {
		log.Fatal(err)
	}
}

func calibrate(tries int, only string) error {
	chosen, err := choose(allSeries(tries), only)
	if err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	dir, err := os.MkdirTemp("", "calibrate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	slowed, err := overlay.Build(ctx, dir, decoder, slowingEdits...)
	if err != nil {
		return err
	}

	go load(ctx, stop)

	var failures []error
	for _, s := range chosen {
		failures = append(failures, s.run(ctx, slowed))
	}
	return errors.Join(failures...)
}

func choose(all []series, only string) ([]series, error) {
	if only == "" {
		return all, nil
	}

	var chosen []series
	for key := range strings.SplitSeq(only, ",") {
		i := slices.IndexFunc(all, func(s series) bool { return s.key == key })
		if i < 0 {
			return nil, fmt.Errorf("there is no series %q", key)
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

// load keeps one core busy. It is a thread of this process, so it cannot outlive
// it. If the parent is killed, which `go run` does not pass on, it stops the calibration.
func load(ctx context.Context, stop func()) {
	parent := os.Getppid()
	for ctx.Err() == nil && os.Getppid() == parent {
		for started := time.Now(); time.Since(started) < 100*time.Millisecond; {
			continue
		}
	}
	stop()
}

func (s series) run(ctx context.Context, slowed string) error {
	c := comparison{candidate: shipped, toCatch: s.toCatch}
	if s.oneThread {
		c.candidate = slowed
		c.setting = "ONE_THREAD=1"
	}
	if s.extraCPU > 0 {
		steps, err := stepsFor(ctx, slowed, s.extraCPU)
		if err != nil {
			return err
		}
		c.candidate = slowed
		c.setting = fmt.Sprint("EXTRA_WORK=", steps)
	}

	var outcomes []outcome
	for range s.tries {
		o, err := c.try(ctx)
		if err != nil {
			return err
		}
		log.Printf("%s: %+v", s.title, o)
		outcomes = append(outcomes, o)
	}

	summary, err := s.judge(outcomes)
	fmt.Println(summary)
	return err
}

func (s series) judge(outcomes []outcome) (summary string, err error) {
	exits := map[int]int{}
	var cpu, wall, seconds []float64
	for _, o := range outcomes {
		exits[o.exit]++
		cpu = append(cpu, o.cpu)
		wall = append(wall, o.wall)
		seconds = append(seconds, o.took.Seconds())
	}

	summary = fmt.Sprintf("%s: exit %d in %d of %d tries (all exits: %v); median ratios: CPU %.3f, wall %.3f; a try takes %.0f s, at most %.0f s",
		s.title, s.wantExit, exits[s.wantExit], len(outcomes), exits, median(cpu), median(wall), median(seconds), slices.Max(seconds))

	switch {
	case s.noFalseAlarm && exits[exitSlower] > 0:
		return summary, fmt.Errorf("%s: %d tries gave a false alarm", s.title, exits[exitSlower])
	case float64(exits[s.wantExit]) < s.share*float64(len(outcomes)):
		return summary, fmt.Errorf("%s: too few tries gave exit %d", s.title, s.wantExit)
	default:
		return summary, nil
	}
}

// stepsFor returns how many extra steps for each log add the given share to the CPU
// time. Much extra work is easy to measure, but its cost is only roughly in
// proportion to the steps. So the first guess is measured too, and corrected.
func stepsFor(ctx context.Context, slowed string, share float64) (int, error) {
	steps := 1500
	for _, probes := range []int{1, 8} {
		c := comparison{candidate: slowed, setting: fmt.Sprint("EXTRA_WORK=", steps), toCatch: share}

		var costs []float64
		for range probes {
			o, err := c.try(ctx)
			if err != nil {
				return 0, err
			}
			costs = append(costs, o.cpu-1)
		}

		cost := median(costs)
		fmt.Printf("%d steps a log cost %.1f%% of the CPU time\n", steps, 100*cost)
		if cost <= 0 {
			return 0, errors.New("the planted work cost nothing")
		}
		steps = int(float64(steps) * share / cost)
	}
	return steps, nil
}

func median(values []float64) float64 { return reports.NewEstimate(values, 0.95).Median }

// A comparison runs the shipped build against a candidate.
type comparison struct {
	candidate string
	// setting is an environment variable that only the slowed build reads.
	setting string
	toCatch float64
}

type outcome struct {
	exit      int
	cpu, wall float64
	took      time.Duration
}

func (c comparison) try(ctx context.Context) (outcome, error) {
	cmd := exec.CommandContext(ctx, shipped, "bench", "compare", "--json", "--replay", tape,
		"--candidate", c.candidate, "--cpu-slowdown", fmt.Sprint(c.toCatch), "--budget", "115s")
	cmd.Env = append(os.Environ(), strings.Fields(c.setting)...)
	// An interrupted comparison ends its own runs.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }

	// The exit code is the result, so it is no error here.
	started := time.Now()
	out, _ := cmd.Output()
	if ctx.Err() != nil {
		return outcome{}, context.Cause(ctx)
	}

	var r reports.Report
	if err := json.Unmarshal(out, &r); err != nil || len(r.Comparisons) == 0 {
		return outcome{}, fmt.Errorf("bench compare gave no ratio: %s", out)
	}
	return outcome{
		exit: cmd.ProcessState.ExitCode(),
		cpu:  r.Comparisons[0].Median,
		wall: r.Comparisons[len(r.Comparisons)-1].Median,
		took: time.Since(started),
	}, nil
}
