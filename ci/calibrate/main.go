// Command calibrate measures how well `mynah bench compare` tells builds apart
// while another process loads the machine. Run it with `make calibrate`.
//
// The slowed build is made with the compiler's -overlay, so nothing of it is in the shipped source.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/ci/overlay"
	"github.com/mynah-indexer/mynah/reports"
)

const (
	shipped = "bin/mynah"
	tape    = "ci/transfers.tape"
	decoder = "indexer/decode/events.go"
	// perLog is the line of the decoder before which the extra work goes.
	perLog = "\t\tvar outcome outcome\n"

	slowdown = `
var extraWork, _ = strconv.Atoi(os.Getenv("EXTRA_WORK"))

func init() {
	if os.Getenv("ONE_THREAD") != "" {
		runtime.GOMAXPROCS(1)
	}
}

//go:noinline
func spin(x uint64) uint64 {
	for range extraWork {
		x = x*6364136223846793005 + x>>7
	}
	return x
}
`
)

func main() {
	if err := calibrate(); err != nil {
		log.Fatal(err)
	}
}

func calibrate() error {
	tries := flag.Int("tries", 10, "tries of each slowed build; the build against itself gets twice as many")
	only := flag.String("only", "", "run some of the series: any of serial, same and slower, with commas")
	flag.Parse()
	dir, err := os.MkdirTemp("", "calibrate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	slowed, err := overlay.Build(dir, decoder, perLog, "\t\tspin(log.Index)\n"+perLog, "import (", "import (\n\"os\"\n\"runtime\"\n\"strconv\"", "\n)\n", "\n)\n"+slowdown)
	if err != nil {
		return err
	}
	// The load ends by itself, should this program be killed.
	load := exec.Command("timeout", "2h", "sh", "-c", "while :; do :; done")
	if err := load.Start(); err != nil {
		return err
	}
	defer func() { _ = load.Process.Signal(os.Interrupt) }()

	var failures []error
	wanted := func(name string) bool { return *only == "" || slices.Contains(strings.Split(*only, ","), name) }
	if wanted("serial") {
		failures = append(failures, series("no parallelism", slowed, "ONE_THREAD=1", max(1, *tries/3), 1, 1))
	}
	if wanted("same") {
		failures = append(failures, series("the same build", shipped, "", 2**tries, 0, 0.95))
	}
	if wanted("slower") {
		failures = append(failures, slowerSeries(slowed, *tries))
	}
	if len(failures) == 0 {
		return fmt.Errorf("-only %s names no series", *only)
	}
	return errors.Join(failures...)
}

func slowerSeries(slowed string, tries int) error {
	// Much extra work is easy to measure, but its cost is only roughly in proportion. So the first guess is measured too.
	work := 1500
	for _, probes := range []int{1, 8} {
		var costs []float64
		for range probes {
			o, err := compare(slowed, fmt.Sprint("EXTRA_WORK=", work))
			if err != nil {
				return err
			}
			costs = append(costs, o.cpu-1)
		}
		cost := reports.NewEstimate(costs, 0.95).Median
		fmt.Printf("%d steps a log cost %.1f%% of the CPU time\n", work, 100*cost)
		work = int(float64(work) * 0.05 / cost)
	}
	return series("5% more CPU, in the decoder", slowed, fmt.Sprint("EXTRA_WORK=", work), tries, 1, 0.9)
}

type outcome struct {
	exit      int
	cpu, wall float64
	took      time.Duration
}

// compare runs the shipped build against a candidate. Only the slowed build reads the setting.
func compare(candidate, setting string) (o outcome, err error) {
	cmd := exec.Command(shipped, "bench", "compare", "--json", "--replay", tape, "--candidate", candidate, "--budget", "115s")
	cmd.Env = append(os.Environ(), strings.Fields(setting)...)
	started := time.Now()
	out, _ := cmd.Output() // its exit code is the result
	var r reports.Report
	if json.Unmarshal(out, &r) != nil || len(r.Comparisons) == 0 {
		return o, fmt.Errorf("bench compare gave no ratio: %s", out)
	}
	return outcome{cmd.ProcessState.ExitCode(), r.Comparisons[0].Median, r.Comparisons[len(r.Comparisons)-1].Median, time.Since(started)}, nil
}

func series(name, candidate, setting string, tries, wantExit int, share float64) error {
	exits := map[int]int{}
	var cpu, wall, seconds []float64
	for range tries {
		o, err := compare(candidate, setting)
		if err != nil {
			return err
		}
		exits[o.exit]++
		cpu, wall, seconds = append(cpu, o.cpu), append(wall, o.wall), append(seconds, o.took.Seconds())
		log.Printf("%s: %+v", name, o)
	}
	median := func(values []float64) float64 { return reports.NewEstimate(values, 0.95).Median }
	fmt.Printf("%s: exit %d in %d of %d tries (all exits: %v); median ratios: CPU %.3f, wall %.3f; a try takes %.0f s, at most %.0f s\n",
		name, wantExit, exits[wantExit], tries, exits, median(cpu), median(wall), median(seconds), slices.Max(seconds))
	if float64(exits[wantExit]) < share*float64(tries) {
		return fmt.Errorf("%s: too few tries gave exit %d", name, wantExit)
	}
	return nil
}
