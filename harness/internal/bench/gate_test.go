package bench_test

import (
	"os/exec"
	"testing"
	"time"

	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// BenchmarkGate judges a million Transfer logs by the file that gate --init writes, in turn with one replay.
func BenchmarkGate(b *testing.B) {
	tape := transfers(b, 1)
	dir := b.TempDir()
	Check(b, exec.CommandContext(b.Context(), binary(b), "gate", "--dir", dir, "--init", tape).Run())

	rounds(b, func(f figures) {
		replay := replayed(b, tape)

		cmd := exec.CommandContext(b.Context(), binary(b), "gate", "--dir", dir)
		started := time.Now()
		Check(b, cmd.Run())
		wall := time.Since(started)
		cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()

		f.add("x-replay", wall.Seconds()/replay.Wall.Seconds())
		f.add("x-replay-cpu", cpu.Seconds()/replay.CPU.Seconds())
	})
}
