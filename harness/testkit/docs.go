package testkit

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"
)

// ShellBlocks returns the commands that a page shows in sh blocks, as one script.
func ShellBlocks(t Failer, page string) (script string) {
	t.Helper()
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(ReadFile(t, page)), -1) {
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
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(append(os.Environ(), "TMPDIR="+t.TempDir()), env...), output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	Check(t, cmd.Start())
	err := cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // there may be none left
	text := string(ReadFile(t, output.Name()))
	if err != nil {
		t.Fatalf("%v\n%s", err, text[max(0, len(text)-3000):])
	}
	return text
}
