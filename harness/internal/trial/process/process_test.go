package process_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	gopsutil "github.com/shirou/gopsutil/v4/process"

	"github.com/mynah-indexer/mynah/harness/internal/trial/process"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// start runs a script, and waits until it has printed a number of lines.
func start(t *testing.T, script string, lines int) (*process.Runner, *process.Run, []string) {
	output := Must(os.Create(filepath.Join(t.TempDir(), "output")))(t)
	t.Cleanup(func() { Check(t, output.Close()) })

	runner := &process.Runner{Dir: t.TempDir(), Output: output}
	run := Must(runner.Start([]string{"sh", "-c", script}))(t)
	t.Cleanup(run.Kill)

	var printed []string
	Eventually(t, "the script's output", func() bool {
		printed = strings.Fields(string(ReadFile(t, output.Name())))
		return len(printed) >= lines
	})
	return runner, run, printed
}

func TestKillReachesChildrenThatHaveLeftTheGroupOrLostTheirParent(t *testing.T) {
	t.Parallel()
	Program(t, "setsid")
	_, run, pids := start(t, `(sleep 600 & echo $!); setsid sh -c 'echo $$; exec sleep 600' & wait`, 2)

	run.Kill()
	for _, text := range pids {
		child := &gopsutil.Process{Pid: int32(Must(strconv.Atoi(text))(t))}
		if status, err := child.Status(); err == nil && status[0] != gopsutil.Zombie {
			t.Errorf("process %s is still there: %v", text, status)
		}
	}
}

func TestMemoryIsTheSumOverTheTree(t *testing.T) {
	t.Parallel()
	// Each dd fills a buffer of 20 MB, and then waits with it for a reader that never reads.
	const holder = `dd if=/dev/zero bs=20000000 count=1 | { head -c 1 >/dev/null; echo full; sleep 600; } &`
	runner, run, _ := start(t, holder+holder+holder+"wait", 3)

	runner.Signal(syscall.SIGTERM)
	<-run.Exited()
	if peak := runner.Usage().PeakRSS; peak < 60e6 || peak > 100e6 {
		t.Errorf("three processes of 20 MB have a peak of %d bytes", peak)
	}
}
