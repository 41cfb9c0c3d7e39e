package testkit

import (
	"bufio"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// StartKubo runs an offline IPFS node on loopback, and returns its gateway, its RPC address and its command line.
func StartKubo(t *testing.T, profiles ...string) (gateway, rpc string, ipfs func(...string) string) {
	program := Program(t, "ipfs")
	t.Setenv("IPFS_PATH", t.TempDir())
	t.Setenv("IPFS_TELEMETRY", "off")
	ipfs = func(args ...string) string {
		return strings.TrimSpace(string(Must(exec.CommandContext(t.Context(), program, args...).Output())(t)))
	}
	ipfs("init", "--profile", strings.Join(append(profiles, "test"), ","))
	ipfs("config", "--json", "AutoConf.Enabled", "false")
	daemon := exec.CommandContext(t.Context(), program, "daemon", "--offline")
	output := bufio.NewScanner(Must(daemon.StdoutPipe())(t))
	Check(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() })
	for output.Scan() && !strings.Contains(output.Text(), "Daemon is ready") {
		if m := regexp.MustCompile(`Gateway.*/tcp/(\d+)`).FindStringSubmatch(output.Text()); m != nil {
			gateway = "http://127.0.0.1:" + m[1]
		} else if m := regexp.MustCompile(`API.*/tcp/(\d+)`).FindStringSubmatch(output.Text()); m != nil {
			rpc = "http://127.0.0.1:" + m[1]
		}
	}
	return gateway, rpc, ipfs
}
