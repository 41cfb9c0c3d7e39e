package live

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/indexer/api"
	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// MemoryPlan divides a budget.
type MemoryPlan struct {
	// Statement is the limit of each SQL slot's DuckDB, and Heap that of this process.
	Statement, Heap uint64
}

const (
	mebibyte = 1 << 20
	// A slot has a process of about slotOverhead, a cache, and an answer of up to half its statement's limit.
	slotOverhead, slotCache = 96 * mebibyte, 32 * mebibyte
	leastStatement          = 128 * mebibyte
)

// PlanMemory gives each part what it can need, and SQL the rest. The nest and the settings may be nil.
func PlanMemory(budget uint64, n *nest.Nest, indexing *ingest.Settings, slots int) (MemoryPlan, error) {
	var parts []string
	total := uint64(0)
	add := func(name string, size uint64) {
		parts, total = append(parts, fmt.Sprintf("%s %s", name, humanize.IBytes(size))), total+size
	}
	cut := uint64(32 * mebibyte)
	if n != nil {
		cut = n.Seal.Bytes
	}
	add("the program", 96*mebibyte)
	add("reads", api.Readers*cut)
	if indexing != nil {
		add("answers", 128*mebibyte)
		if n.HasDocuments() || n.Blocks != nil || n.Transactions != nil || n.CallsRaw != nil {
			add("windows (--concurrency)", uint64(indexing.Concurrency)*ingest.WindowBudget)
		}
		add("sealing (seal_bytes)", 2*cut)
		add("the hot store", 80*mebibyte)
		if len(n.Entities) > 0 {
			add("entities", 3*entity.Budget)
		}
	}
	fixed, each := total, uint64(slots)
	if add("SQL (--sql-slots)", each*(slotOverhead+slotCache+leastStatement*3/2)); total > budget {
		return MemoryPlan{}, fmt.Errorf("--max-memory is %s, but these settings need %s: %s", humanize.IBytes(budget), humanize.IBytes(total), strings.Join(parts, " + "))
	}
	statement := ((budget-fixed)/each - slotOverhead - slotCache) * 2 / 3
	return MemoryPlan{statement, budget - each*(slotOverhead+statement)}, nil
}
