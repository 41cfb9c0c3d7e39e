package live

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/source"
)

const (
	mebibyte = 1 << 20
	// An SQL slot has a process of about slotOverhead, a cache, and an answer of up to half its statement's limit.
	slotOverhead   = 96 * mebibyte
	slotCache      = 32 * mebibyte
	leastStatement = 128 * mebibyte
)

// MemoryPlan divides a budget.
type MemoryPlan struct {
	// Statement is the limit of each SQL slot's DuckDB, and Heap that of this process.
	Statement, Heap uint64
}

// memoryNeed is what one part of the program can take.
type memoryNeed struct {
	name  string
	bytes uint64
}

// MemoryError means that some settings need more memory than the budget.
type MemoryError struct {
	budget uint64
	needs  []memoryNeed
}

func (e *MemoryError) Error() string {
	var parts []string
	for _, need := range e.needs {
		parts = append(parts, need.name+" "+humanize.IBytes(need.bytes))
	}
	return fmt.Sprintf("the memory budget is %s, but these settings need %s: %s", humanize.IBytes(e.budget), humanize.IBytes(sum(e.needs)), strings.Join(parts, " + "))
}

func sum(needs []memoryNeed) uint64 {
	var total uint64
	for _, need := range needs {
		total += need.bytes
	}
	return total
}

// PlanMemory gives each part what it can need, and SQL the rest. The nest and the settings may be nil.
func PlanMemory(budget uint64, n *nest.Nest, indexing *indexer.Settings, sqlSlots int) (MemoryPlan, error) {
	cut := nest.DefaultSeal.Bytes
	if n != nil {
		cut = n.Seal.Bytes
	}

	needs := []memoryNeed{{name: "the program", bytes: 96 * mebibyte}, {name: "reads", bytes: api.Readers * cut}}
	if indexing != nil {
		needs = append(needs, indexingNeeds(n, indexing)...)
	}
	fixed := sum(needs)

	slots := uint64(sqlSlots)
	needs = append(needs, memoryNeed{name: "SQL slots", bytes: slots * (slotOverhead + slotCache + leastStatement*3/2)})
	if sum(needs) > budget {
		return MemoryPlan{}, &MemoryError{budget: budget, needs: needs}
	}

	statement := ((budget-fixed)/slots - slotOverhead - slotCache) * 2 / 3
	return MemoryPlan{Statement: statement, Heap: budget - slots*(slotOverhead+statement)}, nil
}

func indexingNeeds(n *nest.Nest, settings *indexer.Settings) []memoryNeed {
	needs := []memoryNeed{{name: "answers", bytes: 128 * mebibyte}}
	if window := source.Of(n, decode.NewFamily(n)).WindowMemory(); window > 0 {
		needs = append(needs, memoryNeed{name: "concurrent windows", bytes: uint64(min(settings.Concurrency, indexer.MostWindows)) * window})
	}

	needs = append(needs,
		memoryNeed{name: "sealing (seal_bytes)", bytes: 2 * n.Seal.Bytes},
		memoryNeed{name: "the hot store", bytes: 80 * mebibyte},
	)
	if len(n.Entities) > 0 {
		needs = append(needs, memoryNeed{name: "entities", bytes: 3 * entity.Budget})
	}
	return needs
}
