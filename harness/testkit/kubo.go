package testkit

import (
	"bufio"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// listening matches the lines in which Kubo names its ports.
var listening = regexp.MustCompile(`(Gateway|API).*/tcp/(\d+)`)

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

	urls := map[string]string{}
	for output.Scan() && !strings.Contains(output.Text(), "Daemon is ready") {
		if match := listening.FindStringSubmatch(output.Text()); match != nil {
			urls[match[1]] = "http://127.0.0.1:" + match[2]
		}
	}
	return urls["Gateway"], urls["API"], ipfs
}
