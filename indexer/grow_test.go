package indexer_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/pelletier/go-toml/v2"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

type section = map[string]any

// randomNest returns some of the nest of a chain with every kind of rows.
func randomNest(t *testing.T, chain *sim.Chain, random *rand.Rand) *nest.Nest {
	files := chain.Nest("")
	var config struct {
		Nest, Extract                                section
		Contracts, Templates, Factories, Calls, IPFS []section
	}
	Check(t, toml.Unmarshal([]byte(files["nest.toml"]), &config))
	chance := func(oneIn int) bool { return random.IntN(oneIn) == 0 }
	remove := func(list *[]section, key, name string) {
		*list = slices.DeleteFunc(*list, func(s section) bool { return s[key] == name })
	}

	config.Nest["seal_span"] = []int{10, 10, 25}[random.IntN(3)]
	config.Nest["block_timestamps"] = !chance(8)
	config.Extract["blocks"] = chance(2)
	config.Extract["transactions"] = chance(2)
	config.Extract["traces"] = chance(3)
	config.Extract["only_ether_transfers"] = config.Extract["traces"] == true && chance(2)
	config.Extract["internal_calls"] = chance(4)
	config.Extract["receipts"] = chance(2)
	config.Extract["only_for_events"] = config.Extract["receipts"] == true && chance(2)

	token := config.Contracts[0]
	if chance(2) {
		token["events"] = []string{"Approval"}
		remove(&config.Calls, "name", "balances")
	}
	// The other contract with a Transfer then has only logs that it cannot decode, or all that the token has.
	if chance(3) {
		config.Contracts[1]["address"] = token["address"]
	}
	if chance(4) {
		for _, contract := range config.Contracts {
			contract["start_block"] = 15
		}
	}

	if chance(3) {
		remove(&config.Contracts, "alias", "nft")
	}
	if chance(3) {
		config.Templates[1]["events"] = []string{"Sync"}
	}
	if chance(3) {
		remove(&config.Contracts, "alias", "registry")
		config.Templates = nil
		config.Factories = nil
	}
	if chance(2) {
		config.Calls = config.Calls[:random.IntN(len(config.Calls))]
	}
	if chance(2) {
		config.IPFS = nil
		config.Extract["top_level_calls"] = chance(2)
	}

	files["nest.toml"] = string(Must(toml.Marshal(section{
		"nest": config.Nest, "extract": config.Extract, "contracts": config.Contracts,
		"templates": config.Templates, "factories": config.Factories, "calls": config.Calls, "ipfs": config.IPFS,
	}))(t))
	return Must(nest.Load(files))(t)
}

func (s *site) grow(transport http.RoundTripper, drop bool) error {
	options := indexer.Options{Dir: "/data", Nest: s.nest}
	_, err := indexer.Grow(s.t.Context(), s.world(transport), options, indexer.Growth{Settings: s.job.Settings, Drop: drop})
	return err
}

// manifest returns the dataset's manifest, once it has seen that the folder holds its files and no others.
func (s *site) manifest() string {
	s.t.Helper()
	sealed := Must(segment.Open(s.files, "/data"))(s.t)
	for _, cut := range sealed.Cuts {
		Must(sealed.ReadCut(cut))(s.t)
	}
	if unlisted := Must(sealed.Unlisted())(s.t); len(unlisted) > 0 {
		s.t.Fatalf("files are left over: %v", unlisted)
	}
	return string(sealed.Encode())
}

// with returns the site with another nest and file system.
func (s *site) with(n *nest.Nest, files vfs.FS) *site {
	return &site{t: s.t, nest: n, files: files, job: s.job}
}

// crashesDuring returns what a loss of power would leave at a sample of the writes of some work.
func crashesDuring(memory *vfs.MemFS, random *rand.Rand, oneIn int, work func(vfs.FS)) (crashes []vfs.FS) {
	var mu sync.Mutex
	work(errorfs.Wrap(memory, errorfs.InjectorFunc(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && random.IntN(oneIn) == 0 {
			crashes = append(crashes, memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random}))
		}
		return nil
	})))
	return crashes
}

func TestNestsGrowAndShrinkToTheBytesOfAFreshBackfill(t *testing.T) {
	chain := sim.New(sim.Config{Seed: 2, Workload: sim.Everything, Blocks: 50, Events: 100, Pairs: 3})
	node := sim.Node{Chain: chain}

	for seed := range QuickOrFull[uint64](3, 12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			memory := vfs.NewCrashableMem()
			s := newSite(t, chain.Nest("")).with(randomNest(t, chain, random), memory)
			s.job.To = new(uint64(30))
			Must(s.backfill(node))(t)

			for range 5 {
				before := s.manifest()
				s.nest = randomNest(t, chain, random)
				s.job.Path = indexer.Paths[random.IntN(len(indexer.Paths))]
				s.job.Window = 3 + random.Uint64N(30)

				crashes := crashesDuring(memory, rand.New(rand.NewPCG(seed, 1)), QuickOrFull(200, 40), func(files vfs.FS) { Check(t, s.with(s.nest, files).grow(node, true)) })
				fresh := s.with(s.nest, vfs.NewMem())
				Must(fresh.backfill(node))(t)
				want := fresh.manifest()
				if s.manifest() != want {
					t.Fatalf("the grown dataset is not the fresh one:\n%s\n%s", s.manifest(), want)
				}

				for _, files := range crashes {
					if left := string(Must(segment.Open(files, "/data"))(t).Encode()); left != before && left != want {
						t.Fatalf("a crash left neither dataset:\n%s", left)
					}
					crashed := s.with(s.nest, files)
					Check(t, crashed.grow(node, true))
					Must(crashed.backfill(node))(t)
					if crashed.manifest() != want {
						t.Fatal("after a crash, the dataset is not the fresh one")
					}
				}

				s.job.To = new(*s.job.To + 4)
				Must(s.backfill(node))(t)
			}
		})
	}
}

func tokenNest(t *testing.T, chain *sim.Chain, events string) *nest.Nest {
	files := maps.Clone(chain.Nest("seal_span = 10"))
	files["nest.toml"] += "events = [" + events + "]\n"
	return Must(nest.Load(files))(t)
}

func TestGrowingFetchesOnlyWhatIsNewAndDropsNothingUnasked(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 50, Events: 500})
	s := newSite(t, chain.Nest("")).with(tokenNest(t, chain, `"Transfer"`), vfs.NewMem())
	Must(s.backfill(sim.Node{Chain: chain}))(t)

	// A check may ask for any log.
	s.job.Checks = false
	const transferTopic = "0xddf252ad"
	node := EditAnswers(sim.Node{Chain: chain}, func(request, answer string) string {
		if strings.Contains(request, transferTopic) {
			t.Errorf("transfers were fetched again: %s", request)
		}
		return answer
	})
	s.nest = tokenNest(t, chain, `"Transfer", "Approval"`)
	Check(t, s.grow(node, false))
	s.mustHold(chain)

	grown := s.manifest()
	s.nest = tokenNest(t, chain, `"Approval"`)
	err := s.grow(node, false)
	WantError(t, err, "token__transfer")
	if !errors.Is(err, indexer.ErrWouldDrop) || s.manifest() != grown {
		t.Fatal(err)
	}
}

func TestGrowingNeverJoinsTwoChains(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 50, Events: 500})
	s := newSite(t, chain.Nest("")).with(tokenNest(t, chain, `"Transfer"`), vfs.NewMem())
	Must(s.backfill(sim.Node{Chain: chain}))(t)

	s.nest = tokenNest(t, chain, `"Transfer", "Approval"`)
	if err := s.grow(sim.Node{Chain: chain.Fork(20, 1)}, false); !errors.Is(err, indexer.ErrFinalChanged) {
		t.Fatal(err)
	}
}

func TestADatasetWithoutRecipesLearnsThemFromOneBackfill(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 50, Events: 500})
	node := sim.Node{Chain: chain}
	s := newSite(t, chain.Nest("")).with(tokenNest(t, chain, `"Transfer"`), vfs.NewMem())
	Must(s.backfill(node))(t)
	Check(t, s.files.Remove("/data/recipes.json"))

	wider := s.with(tokenNest(t, chain, `"Transfer", "Approval"`), s.files)
	WantError(t, wider.grow(node, false), "restore the nest, backfill once")
	Must(s.backfill(node))(t)
	Check(t, wider.grow(node, false))
	wider.mustHold(chain)
}

// extracting returns a nest with one contract, an ABI of events alone, and some keys of [extract].
func extracting(t *testing.T, chain *sim.Chain, keys string) *nest.Nest {
	files := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 1}).Nest("")
	files["nest.toml"] = fmt.Sprintf(`nest = {name = "n", chain = "synthetic", chain_id = %d}
		contracts = [{alias = "token", abi = "abis/token.json", address = %q, start_block = 1}]
		extract = {%s}`, chain.ID(), chain.Token().Hex(), keys)
	return Must(nest.Load(files))(t)
}

func TestASourceThatGainsATableKeepsItsOthersOnce(t *testing.T) {
	chain := sim.New(sim.Config{Seed: 2, Workload: sim.Everything, Blocks: 30, Events: 60, Pairs: 3})
	node := sim.Node{Chain: chain}
	s := newSite(t, chain.Nest("")).with(extracting(t, chain, "traces = true"), vfs.NewMem())
	Must(s.backfill(node))(t)

	s.nest = extracting(t, chain, "traces = true, internal_calls = true")
	Check(t, s.grow(node, false))
	fresh := s.with(s.nest, vfs.NewMem())
	Must(fresh.backfill(node))(t)
	if s.manifest() != fresh.manifest() {
		t.Fatal("the grown dataset is not the fresh one")
	}
}

func TestUndecodedCallsAreNotDroppedUnasked(t *testing.T) {
	chain := sim.New(sim.Config{Seed: 2, Workload: sim.Everything, Blocks: 30, Events: 60, Pairs: 3})
	s := newSite(t, chain.Nest("")).with(extracting(t, chain, "top_level_calls = true"), vfs.NewMem())
	Must(s.backfill(sim.Node{Chain: chain}))(t)

	s.nest = extracting(t, chain, "")
	WantError(t, s.grow(sim.Node{Chain: chain}, false), "would be dropped", "calls_raw")
}

func TestAFollowedDatasetGrowsWithItsHotRowsWhateverACrashLeaves(t *testing.T) {
	chain := sim.New(sim.Config{Workload: sim.ERC20, Blocks: 50, Events: 500})
	node := sim.NewLive(chain, 40, 5)
	memory := vfs.NewCrashableMem()
	s := newSite(t, chain.Nest("")).with(tokenNest(t, chain, `"Transfer"`), memory)

	ctx, stop := context.WithCancel(t.Context())
	dataset := Must(indexer.Open(ctx, s.world(node), indexer.Options{Dir: "/data", Nest: s.nest}))(t)
	WantError(t, dataset.Follow(ctx, indexer.Watch{Settings: s.job.Settings, Status: func(status indexer.Status) {
		if status.Unfinal == 36 {
			stop()
		}
	}}), "canceled")
	Check(t, dataset.Close())

	s.nest = tokenNest(t, chain, `"Transfer", "Approval"`)
	s.job.To = new(uint64(35))
	fresh := s.with(s.nest, vfs.NewMem())
	Must(fresh.backfill(node))(t)

	crashes := crashesDuring(memory, rand.New(rand.NewPCG(1, 1)), 3, func(files vfs.FS) { Check(t, s.with(s.nest, files).grow(node, false)) })
	for _, files := range append(crashes, memory) {
		crashed := s.with(s.nest, files)
		Check(t, crashed.grow(node, false))
		if result := Must(crashed.backfill(node))(t); result.NewRows > 0 || crashed.manifest() != fresh.manifest() {
			t.Fatalf("%d rows were lost, or the dataset is not the fresh one", result.NewRows)
		}
	}
}
