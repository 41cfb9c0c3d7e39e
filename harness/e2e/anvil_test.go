package e2e

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/core/vm/program"
	"github.com/ethereum/go-ethereum/crypto"
	gethrpc "github.com/ethereum/go-ethereum/rpc"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// anvilPrograms is where `make clients` puts anvil, in a package for each platform.
const anvilPrograms = "../../.clients/node_modules/@foundry-rs/anvil-*/bin/anvil"

// anvil is a fresh development chain with a token. It mines a block for each transaction.
type anvil struct {
	t            *testing.T
	host         string
	client       *gethrpc.Client
	owner, token common.Address
}

func startAnvil(t *testing.T) *anvil {
	programs := Must(filepath.Glob(anvilPrograms))(t)
	if len(programs) == 0 && os.Getenv("MYNAH_REQUIRE_PROGRAMS") == "" {
		t.Skip("anvil is not installed; `make clients` installs it")
	}

	cmd := exec.CommandContext(t.Context(), programs[0], "--host", "127.0.0.1", "--port", "0")
	output := bufio.NewScanner(Must(cmd.StdoutPipe())(t))
	Check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // It ends by being killed.

	a := &anvil{t: t}
	for found := false; !found && output.Scan(); {
		a.host, found = strings.CutPrefix(output.Text(), "Listening on ")
	}
	go func() {
		for output.Scan() {
			continue // It would block on a full pipe.
		}
	}()

	a.client = Must(gethrpc.Dial("http://" + a.host))(t)
	var accounts []common.Address
	Check(t, a.client.Call(&accounts, "eth_accounts"))
	a.owner = accounts[0]
	a.token = crypto.CreateAddress(a.owner, 0)
	a.send(nil, program.New().ReturnViaCodeCopy(tokenCode()).Bytes())
	return a
}

func (a *anvil) send(to *common.Address, input []byte) {
	var hash common.Hash
	Check(a.t, a.client.Call(&hash, "eth_sendTransaction", map[string]any{"from": a.owner, "to": to, "data": hexutil.Bytes(input)}))
	Eventually(a.t, "a receipt", func() bool {
		var receipt map[string]any
		return a.client.Call(&receipt, "eth_getTransactionReceipt", hash) == nil && receipt != nil
	})
}

func (a *anvil) transfer(times int) {
	word := common.LeftPadBytes([]byte{7}, 32)
	for range times {
		a.send(&a.token, slices.Concat(topicOf("transfer(address,uint256)")[:4], word, word))
	}
}

func (a *anvil) headHash() string {
	var head struct{ Hash string }
	Check(a.t, a.client.Call(&head, "eth_getBlockByNumber", "latest", false))
	return head.Hash
}

func mustRun(ctx context.Context, t Failer, args ...string) []byte {
	var stdout, stderr bytes.Buffer
	if exit := cli.Run(ctx, args, &stdout, &stderr); exit != 0 {
		t.Fatalf("%v ended in %d:\n%s%s", args, exit, &stdout, &stderr)
	}
	return stdout.Bytes()
}

func TestInitBackfillAuditAndRunOnAFreshAnvil(t *testing.T) {
	t.Parallel()
	node := startAnvil(t)
	node.transfer(5)

	url := "http://" + node.host
	dir := filepath.Join(t.TempDir(), "nest")
	abi := filepath.Join(t.TempDir(), "token.json")
	tape := filepath.Join(t.TempDir(), "run.tape")
	Check(t, os.WriteFile(abi, []byte(new(gethNode).nest("")["token.json"]), 0o644))

	mustRun(t.Context(), t, "init", node.token.Hex(), "--abi", abi, "--rpc", url, "--dir", dir)
	var result struct{ Rows int }
	Check(t, json.Unmarshal(mustRun(t.Context(), t, "backfill", "--dir", dir, "--rpc", url, "--prove", "--record", tape, "--json"), &result))
	if result.Rows != 5 {
		t.Fatalf("%d rows", result.Rows)
	}
	mustRun(t.Context(), t, "audit", tape, "--trust", node.headHash())
	mustRun(t.Context(), t, "verify", "chain", "--dir", dir, "--rpc", url)

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		mustRun(ctx, Background(t), "run", "--dir", dir, "--rpc", url, "--ws", "ws://"+node.host, "--listen", "127.0.0.1:0", "--poll", "200ms")
	}()

	node.transfer(3)
	Eventually(t, "the new rows", func() bool {
		var out bytes.Buffer
		cli.Run(t.Context(), []string{"sql", "--dir", dir, "--format", "csv", "SELECT count(*) AS n FROM token__transfer"}, &out, &out)
		return strings.Contains(out.String(), "n\n8\n")
	})
	stop()
	<-ended

	if sealed := Must(segment.Open(vfs.Default, filepath.Join(dir, "data")))(t); sealed.Rows < 5 {
		t.Errorf("%d rows are sealed", sealed.Rows)
	}
}
