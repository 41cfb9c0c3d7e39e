// Package fleet spreads a backfill, a replay or an audit over workers, a span at a time.
// Temporal schedules and retries the spans, and a store holds what comes of them.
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
	text, _ := json.Marshal(j) // it has only plain values
	return fmt.Sprintf("mynah-%s-%.12x", j.Kind, sha256.Sum256(text))
}

// plan is a job with its range settled, at one of its stages: the rounds of the search for children, and then the rows.
type plan struct {
	Job
	// Run tells it from earlier runs of the same job, and Area is the store that takes its results.
	Run, Area string
	// The rows are of the blocks First to Last. The search starts at SearchFrom.
	First, Last, SearchFrom, SpanBlocks uint64

	Searching bool
	// Round counts from 0. Each finds the children of those that the one before it found.
	Round    int
	Children *store.Object
}

func (p plan) start() uint64 {
	if p.Searching {
		return p.SearchFrom
	}
	return p.First
}

// spans is how many the stage has.
func (p plan) spans() int { return int(p.Last/p.SpanBlocks-p.start()/p.SpanBlocks) + 1 }

// entry names one of the stage's spans.
func (p plan) entry(i int) store.Entry {
	aligned, stage := (p.start()/p.SpanBlocks+uint64(i))*p.SpanBlocks, "rows"
	if p.Searching {
		stage = fmt.Sprint("search", p.Round)
	}
	from, to := max(aligned, p.start()), min(aligned+p.SpanBlocks-1, p.Last)
	return store.Entry{Record: store.RecordName(p.Key, stage, from, to), From: from, To: to}
}

// Work counts the spans of every stage: those that were built, with their rows, and those that the store had.
type Work struct {
	Built   int    `json:"spans_built"`
	Reused  int    `json:"spans_reused"`
	NewRows uint64 `json:"new_rows"`
}

func (w *Work) add(more Work) {
	w.Built, w.Reused, w.NewRows = w.Built+more.Built, w.Reused+more.Reused, w.NewRows+more.NewRows
}

// Result is what a job did.
type Result struct {
	segment.Summary
	Work
	Store string `json:"store"`
	// Unresolved names some of the documents that rows wait for.
	Unresolved []string `json:"unresolved,omitempty"`
}
