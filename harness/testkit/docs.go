package testkit

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// ShellBlocks returns the commands that a page shows in sh blocks, as one script.
func ShellBlocks(t Failer, page string) (script string) {
	t.Helper()
	for _, block := range shellBlock.FindAllStringSubmatch(string(ReadFile(t, page)), -1) {
		script += block[1]
	}
	return script
}

// RunScript runs commands until one fails, ends whatever they left running, and returns their output.
func RunScript(t testing.TB, dir string, env []string, script string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()

	output := Must(os.CreateTemp(t.TempDir(), ""))(t)
	defer output.Close()

	cmd := exec.CommandContext(ctx, "bash", "-exo", "pipefail", "-c", script)
	cmd.Dir = dir
	cmd.Env = slices.Concat(os.Environ(), []string{"TMPDIR=" + t.TempDir()}, env)
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	Check(t, cmd.Start())
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // There may be none left.

	text := string(ReadFile(t, output.Name()))
	if err != nil {
		t.Fatalf("%v\n%s", err, text[max(0, len(text)-3000):])
	}
	return text
}
