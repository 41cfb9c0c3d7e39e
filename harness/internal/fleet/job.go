// Package fleet spreads a backfill, a replay or an audit over workers, a span at a time.
//
// A span is a fixed range of blocks at whose end every dataset is cut, so spans
// can be built apart and give the same files as one machine would. A job goes
// through stages, each of which covers all its spans:
//
//  1. If the nest has factories, rounds of a search for their children, until a
//     round finds none that can have children of its own.
//  2. The rows, each span as a small dataset with a tape of its own.
//  3. One commit, which joins the spans' manifests.
//
// Temporal schedules and retries the work (workflow.go), and a store holds what
// comes of it. A worker keeps nothing that another could not make again, and any
// piece of work may be done twice. The workflow's history holds only names of
// objects in the store: never rows, an endpoint or a credential.
//
// The types that pass through the history are read again when a job is resumed,
// perhaps by a later version, so their JSON must stay as it is.
package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// Kind says where a job's answers come from. It is also the origin of its dataset.
type Kind string

const (
	Live   Kind = "live"
	Replay Kind = "replay"
	// Audit is a replay that proves, believes no finished span, and works in a store of its own.
	Audit Kind = "audit"
)

// Job is what is asked of a pool. All of it goes into the workflow's history, so it names no server.
type Job struct {
	Kind         Kind
	Queue, Store string
	Nest         store.Object
	// Key keeps the job from a worker that would decode or store differently.
	Key string
	// From defaults to the store's first block, or else the nest's. To defaults to the finalized block.
	From, To *uint64
	Prove    bool
	// Tapes holds a list of store.Entry whose tapes are in TapeStore.
	Tapes     *store.Object
	TapeStore string
	// Whole says that the tapes claim a recording that succeeded, so that an audit fails if they lack something.
	Whole bool
}

// id is the same for the same job, which is how a second submission finds the first.
func (j Job) id() string {
	text, _ := json.Marshal(j) // Plain values always encode.
	return fmt.Sprintf("mynah-%s-%.12x", j.Kind, sha256.Sum256(text))
}

// plan is a job with its range settled, at one of its stages.
type plan struct {
	Job
	// Run tells this run from earlier ones of the same job.
	Run string
	// Area is the store that takes the results. It is empty until the job has been settled.
	Area string
	// The rows are of the blocks First to Last. The search starts at SearchFrom.
	First, Last, SearchFrom, SpanBlocks uint64

	// Searching says that the stage is a round of the search, and not the rows.
	Searching bool
	// Round counts from 0. Each round finds the children of those that the one before it found.
	Round int
	// Children holds those that the rounds so far have found.
	Children *store.Object
}

// start is the stage's first block.
func (p plan) start() uint64 {
	if p.Searching {
		return p.SearchFrom
	}
	return p.First
}

// spans is how many spans the stage has.
func (p plan) spans() int { return int(p.Last/p.SpanBlocks-p.start()/p.SpanBlocks) + 1 }

// entry names one of the stage's spans. The first and the last may be short.
func (p plan) entry(i int) store.Entry {
	aligned := (p.start()/p.SpanBlocks + uint64(i)) * p.SpanBlocks
	from := max(aligned, p.start())
	to := min(aligned+p.SpanBlocks-1, p.Last)

	stage := store.RowsStage
	if p.Searching {
		stage = fmt.Sprint("search", p.Round)
	}
	return store.Entry{Record: store.RecordName(p.Key, stage, from, to), From: from, To: to}
}

// entries names all of the stage's spans.
func (p plan) entries() []store.Entry {
	all := make([]store.Entry, p.spans())
	for i := range all {
		all[i] = p.entry(i)
	}
	return all
}

// entriesOfAllStages names the spans of every round of the search, if there was one, and then those of the rows.
func (p plan) entriesOfAllStages() []store.Entry {
	var all []store.Entry
	for round := 0; p.Children != nil && round <= p.Round; round++ {
		search := p
		search.Searching = true
		search.Round = round
		all = append(all, search.entries()...)
	}
	return append(all, p.entries()...)
}

// Work counts the spans of every stage: those that were built, with their rows, and those that the store had.
type Work struct {
	Built   int    `json:"spans_built"`
	Reused  int    `json:"spans_reused"`
	NewRows uint64 `json:"new_rows"`
}

func (w *Work) add(more Work) {
	w.Built += more.Built
	w.Reused += more.Reused
	w.NewRows += more.NewRows
}

// Result is what a job did.
type Result struct {
	segment.Summary
	Work
	Store string `json:"store"`
	// Unresolved names some of the documents that rows wait for.
	Unresolved []string `json:"unresolved,omitempty"`
}
