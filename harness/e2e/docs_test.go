package e2e

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

func pages(t Failer) []string {
	return slices.Concat([]string{"../../README.md"}, Must(filepath.Glob("../../docs/*.md"))(t))
}

func freeAddress(t Failer) string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return listener.Addr().String()
}

// A page's sh blocks run in order, in a folder with the README's nest and tape, against the synthetic chain in the place of mainnet.
func TestTheCommandsInTheDocsRun(t *testing.T) {
	t.Parallel()
	chain := sim.New(sim.Config{Seed: 1, Workload: sim.ERC20, Blocks: 100, Events: 400})
	env := append(explorers(t, chain), "RPC_URL="+withCode(t, sim.Node{Chain: chain}, 1, `"result":"0x"`), "TRUSTED="+chain.Hash(100).Hex())
	start := t.TempDir()
	for _, page := range pages(t) {
		script := ShellBlocks(t, page)
		if script == "" || slices.Contains([]string{"mirror.md", "scaling.md"}, filepath.Base(page)) { // Their own packages' tests have the servers for those.
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			dir := start
			if filepath.Base(page) != "README.md" {
				dir = t.TempDir()
				Check(t, os.CopyFS(dir, os.DirFS(start)))
			}
			RunScript(t, dir, append(env, "MYNAH_RPC="+env[2][len("RPC_URL="):]), strings.NewReplacer(
				"0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", chain.Token().Hex(), "19_000_000", "1", "19_000_040", "40", "19_000_100", "100",
				"127.0.0.1:8288", freeAddress(t), "127.0.0.1:8545", freeAddress(t),
			).Replace(script))
		})
	}
}

// anchors lists the names that GitHub gives to a page's headings.
func anchors(t Failer, page string) (names []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(strings.ToLower(string(ReadFile(t, page))), -1) {
		names = append(names, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(heading[1], ""), " ", "-"))
	}
	return names
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	t.Parallel()
	for _, page := range append(pages(t), Must(filepath.Glob("../../examples/*/README.md"))(t)...) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(string(ReadFile(t, page)), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			if info, err := os.Stat(target); err != nil || info.Size() == 0 {
				t.Errorf("%s: %s is missing or empty", page, target)
			} else if link[2] != "" && !slices.Contains(anchors(t, target), link[2]) {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}

func TestTheArchitecturePageNamesEveryPackage(t *testing.T) {
	t.Parallel()
	page := string(ReadFile(t, "../../docs/architecture.md"))
	listed := Must(exec.CommandContext(t.Context(), "go", "list", "-f", "{{.ImportPath}} {{len .Doc}}", "../../...").Output())(t)
	for line := range strings.Lines(string(listed)) {
		name, docLength, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "github.com/mynah-indexer/mynah/"), " ")
		if !strings.HasPrefix(name, "examples/") && (docLength == "0" || !strings.Contains(page, fmt.Sprintf("`%s`", name))) {
			t.Errorf("%s lacks a package comment, or its line", name)
		}
	}
}
