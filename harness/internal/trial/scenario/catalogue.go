package scenario

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"

	"github.com/mynah-indexer/mynah/harness/internal/trial/stage"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// The groups of scenarios.
const (
	Clean    = "clean"
	Errors   = "errors"
	Limits   = "limits"
	Reorgs   = "reorgs"
	Restarts = "restarts"
	Silent   = "silent"
)

// Groups lists them in the order in which they run.
var Groups = []string{Clean, Errors, Limits, Reorgs, Restarts, Silent}

// Scenario is one entry of the catalogue.
type Scenario struct {
	Group, Name string
	build       func(*planner)
}

// String returns the scenario's full name, such as "reorgs/deep".
func (s Scenario) String() string { return s.Group + "/" + s.Name }

var catalogue = []Scenario{
	{Group: Clean, Name: "backfill", build: func(*planner) {}},

	{Group: Errors, Name: "429", build: spoilLogs("throttled", "HTTP 429")},
	{Group: Errors, Name: "5xx", build: spoilLogs("unavailable", "HTTP 502 with a page of HTML")},
	{Group: Errors, Name: "reset", build: spoilLogs("reset", "a reset connection")},
	{Group: Errors, Name: "half-body", build: spoilLogs("half-body", "HTTP 200 with half a body")},
	{Group: Errors, Name: "rpc-error", build: spoilLogs("item-error", "HTTP 200 with a JSON-RPC error")},
	{Group: Errors, Name: "null", build: nullBlocks},
	{Group: Errors, Name: "batch-error", build: spoilBatches("item-error", "an error inside a batch")},
	{Group: Errors, Name: "batch-order", build: spoilBatches("batch-reordered", "a batch answered in reverse order")},
	{Group: Errors, Name: "outage", build: outage},

	{Group: Limits, Name: "range", build: capRange},
	{Group: Limits, Name: "results", build: capResults},
	{Group: Limits, Name: "batch", build: capBatches},

	{Group: Reorgs, Name: "shallow", build: reorg(1, stage.Dropped)},
	{Group: Reorgs, Name: "deep", build: deepReorg},
	{Group: Reorgs, Name: "dropped", build: reorg(3, stage.Dropped)},
	{Group: Reorgs, Name: "moved", build: reorg(3, stage.Moved)},
	{Group: Reorgs, Name: "added", build: reorg(3, stage.Empty)},
	{Group: Reorgs, Name: "shorter", build: shorterReorg},
	{Group: Reorgs, Name: "overlapping", build: overlappingReorgs},
	{Group: Reorgs, Name: "while-down", build: reorgWhileDown},

	{Group: Restarts, Name: "kill", build: restarts(syscall.SIGKILL, "kill -9")},
	{Group: Restarts, Name: "term", build: restarts(syscall.SIGTERM, "SIGTERM")},

	{Group: Silent, Name: "duplicates", build: spoilLogs("duplicate-logs", "logs listed twice")},
	{Group: Silent, Name: "empty-list", build: spoilLogs("empty-logs", "an empty list for blocks that have logs")},
	{Group: Silent, Name: "lagging", build: laggingReplica},
	{Group: Silent, Name: "other-fork", build: otherFork},
	{Group: Silent, Name: "cut-list", build: cutLists},
	{Group: Silent, Name: "pruned", build: prunedHistory},
}

// ErrUnknown means that a name is neither a group's nor a scenario's.
var ErrUnknown = errors.New("no such group or scenario")

// Select returns the scenarios that the names stand for, in the catalogue's order. A name is that
// of a group or of one scenario. No names select all.
func Select(names []string) ([]Scenario, error) {
	known := slices.Clone(Groups)
	for _, s := range catalogue {
		known = append(known, s.String())
	}

	wanted := map[string]bool{}
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("%w: %q%s; the groups are %s", ErrUnknown, name, userfile.Suggest(name, known), strings.Join(Groups, ", "))
		}
		wanted[name] = true
	}

	var selected []Scenario
	for _, s := range catalogue {
		if len(names) == 0 || wanted[s.Group] || wanted[s.String()] {
			selected = append(selected, s)
		}
	}
	return selected, nil
}

// planner is a plan that is being made.
type planner struct {
	Plan
	random *rand.Rand
	// reorgDepth is the deepest reorg that the program is meant to survive.
	reorgDepth uint64
}

// Plan lays the scenario out on a chain. The seed chooses the blocks that it strikes at and forks from.
func (s Scenario) Plan(chain *stage.Chain, seed, reorgDepth uint64) Plan {
	p := planner{
		Plan:       Plan{chain: chain, seed: seed, start: chain.At(chain.End())},
		random:     rand.New(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(s.String()))))),
		reorgDepth: reorgDepth,
	}
	s.build(&p)
	return p.Plan
}
