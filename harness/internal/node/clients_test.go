package node_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

// installedClients is where `make clients` puts viem and ethers.
const installedClients = "../../../.clients/node_modules"

func TestViemAndEthersReadFilterAndWatchAServedTape(t *testing.T) {
	t.Parallel()
	program := Program(t, "node")
	if _, err := os.Stat(installedClients); err != nil && os.Getenv("MYNAH_REQUIRE_PROGRAMS") == "" {
		t.Skip("viem and ethers are not installed; `make clients` installs them")
	}

	chain, tape := recordBackfill(t)
	n := serve(t, tape).Node
	still := httptest.NewServer(n.Handler(n))
	defer still.Close()

	history, folder := recordFollowing(t)
	watched := func(then sim.Node) []string {
		names := []string{}
		for _, log := range transfers(t, then, history[0].Tip.Head+1, then.Tip.Head) {
			names = append(names, fmt.Sprint(log.BlockHash, " ", log.Index))
		}
		return names
	}
	var atStep [][]string
	for _, then := range history[1:] {
		atStep = append(atStep, watched(then))
	}
	played := httptest.NewServer(steppedByRequests(t, folder, atStep))
	defer played.Close()

	expected := Must(json.Marshal(map[string]any{
		"still":     still.URL,
		"chainId":   chain.ID(),
		"head":      backfilledHead,
		"headHash":  chain.Hash(backfilledHead),
		"token":     chain.Token(),
		"transfers": len(transfers(t, chain, 1, backfilledHead)),
		"played":    played.URL,
		"steps":     len(atStep),
		"watched":   atStep[len(atStep)-1],
	}))(t)

	// Node looks for packages beside the script.
	dir := t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS("testdata/clients")))
	Check(t, os.Symlink(Must(filepath.Abs(installedClients))(t), filepath.Join(dir, "node_modules")))
	if output, err := exec.CommandContext(t.Context(), program, filepath.Join(dir, "clients.js"), string(expected)).CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// steppedByRequests plays a recording a step for each request for /step, which it answers with that step's logs.
func steppedByRequests(t *testing.T, folder string, atStep [][]string) http.Handler {
	served := serve(t, folder)
	player := Must(served.Rewind())(t)

	var steps atomic.Int64
	routes := http.NewServeMux()
	routes.Handle("/", served.Node.Handler(served.Node))
	routes.HandleFunc("/step", func(w http.ResponseWriter, _ *http.Request) {
		const watchers = 4
		Eventually(t, "the clients to watch", func() bool { return served.Node.Watchers() == watchers })
		player.Step()
		Report(t, json.NewEncoder(w).Encode(atStep[steps.Add(1)-1]))
	})
	return routes
}
