package indexer

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mynah-indexer/mynah/indexer/internal/feed"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	defaultPoll      = 250 * time.Millisecond
	defaultReadAhead = 500_000
	// heartbeat is the longest that a following feed stays silent.
	heartbeat = 15 * time.Second
)

// Errors with which a feed can end. Test for them with [errors.Is].
var (
	// ErrCursor means that a cursor is malformed, or was made from another dataset.
	ErrCursor = feed.ErrCursor
	// ErrNotHeld means that a cursor lies outside the dataset's blocks.
	ErrNotHeld = feed.ErrNotHeld
	// ErrNoTable means that a name in [ChangeOptions.Tables] is unknown.
	ErrNoTable = feed.ErrNoTable
	// ErrEntityUnavailable means that an entity has yet to be built, and
	// ErrEntityFaulted that it has stopped. The feed first sends all else that it has.
	ErrEntityUnavailable = snapshot.ErrUnavailable
	ErrEntityFaulted     = snapshot.ErrFaulted
)

// Cursor says how far a consumer of [Reader.Changes] has got. It is short text
// that can be stored anywhere, and holds for one dataset and one choice of
// tables. The empty cursor is the start of the dataset.
type Cursor string

// CursorAt returns the cursor from which a feed starts with the given block.
func CursorAt(block uint64) Cursor { return Cursor(feed.At(block)) }

// ChangeKind says what a [Change] asks its consumer to do.
type ChangeKind string

const (
	// ChangeRows adds Rows, which are all the rows of Block.
	ChangeRows = ChangeKind(feed.Rows)
	// ChangeReorg takes back every table's rows from Block on. It follows a
	// reorg of the chain, a rewind of the dataset, a document that came late, or a change of the nest.
	ChangeReorg = ChangeKind(feed.Reorg)
	// ChangeReset drops all rows of Entity, whose columns may have changed.
	// Updates then send it whole. It comes first, and again whenever the consumer
	// is so far behind that the dataset no longer knows which rows have changed.
	ChangeReset = ChangeKind(feed.Reset)
	// ChangeUpdate changes Entity: each of Rows replaces any row with its key,
	// and the rows with the keys of Removed are gone. A reorg reaches an entity as updates.
	ChangeUpdate = ChangeKind(feed.Update)
	// ChangeProgress says that there are no more rows up to Block. It ends
	// each group of changes that were read together, so it is a good time to commit.
	ChangeProgress = ChangeKind(feed.Progress)
)

// Change is one item of a feed. It stays valid for as long as it is kept.
type Change struct {
	Kind  ChangeKind
	Block uint64
	// A block's Rows are in chain order, whatever their tables: first those of the
	// block itself, then for each transaction its own rows and those of its logs.
	Rows []Row
	// Entity is set for a ChangeReset and a ChangeUpdate.
	Entity *Table
	// Removed has the keys that an update removes. Their other columns are NULL.
	Removed []Row
	// Progress is set for a ChangeProgress.
	Progress Progress
	// Cursor resumes the feed after this change.
	Cursor Cursor
}

// Progress says how far a feed has got.
type Progress struct {
	// NextBlock is the first block that has not been sent. Rows of the blocks
	// from UnfinalFrom on can still be taken back by a reorg.
	NextBlock, UnfinalFrom uint64
	// More says that the dataset already holds further changes. Until it
	// is false, an entity may be incomplete, or behind the tables.
	More bool
}

// ChangeOptions chooses what a feed carries, and for how long.
type ChangeOptions struct {
	// Tables names the tables and entities to carry. The default is every table, and no entity.
	Tables []string
	// Follow makes the feed wait for more once it has caught up, instead of ending.
	Follow bool
	// Poll is how often a following feed looks for more. The default is 250 ms.
	Poll time.Duration
	// ReadAhead is about how many sealed rows the feed holds in memory. The
	// default reads each file in one pass, which is fastest.
	ReadAhead uint64
	// Turns, if set, is acquired while the feed reads. Many feeds can share one to bound their memory.
	Turns *semaphore.Weighted
}

// Changes returns the dataset's rows after a cursor, block by block, and tells
// of any that are taken back. A consumer that applies each change, and stores
// its cursor in the same transaction, keeps an exact copy through any stop.
//
// The feed ends after an error. If ctx ends, that error is its cause.
func (r *Reader) Changes(ctx context.Context, cursor Cursor, options ChangeOptions) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		c := &consumer{
			feed:    feed.New(r.source, string(cursor), options.Tables, cmp.Or(options.ReadAhead, defaultReadAhead)),
			options: options,
			yield:   yield,
			tables:  map[string]*Table{},
		}

		err := c.run(ctx)
		if err != nil && !errors.Is(err, errStopped) {
			yield(Change{}, err)
		}
	}
}

// errStopped means that the loop over a feed has been left.
var errStopped = errors.New("the consumer has stopped")

// consumer passes the steps of a feed to one loop over Changes.
type consumer struct {
	feed    *feed.Feed
	options ChangeOptions
	yield   func(Change, error) bool
	tables  map[string]*Table

	// lastCursor is that of the last change sent, and lastSent is when that was.
	lastCursor string
	lastSent   time.Time
}

func (c *consumer) run(ctx context.Context) error {
	for {
		more, err := c.sendStep(ctx)

		// A follower waits for a dataset that has no block yet, or has fewer than its cursor.
		canWait := errors.Is(err, segment.ErrNoDataset) || errors.Is(err, ErrNotHeld) && c.lastCursor != ""
		switch {
		case err != nil && (!canWait || !c.options.Follow):
			return err
		case more:
			continue
		case !c.options.Follow:
			return nil
		}

		select {
		case <-time.After(cmp.Or(c.options.Poll, defaultPoll)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// sendStep sends what one look at the dataset finds, and reports whether there is more at once.
func (c *consumer) sendStep(ctx context.Context) (more bool, err error) {
	step, err := c.readStep(ctx)
	if err != nil {
		return false, err
	}

	isNews := len(step.Events) > 1 || step.Events[0].Cursor != c.lastCursor
	if !isNews && time.Since(c.lastSent) < heartbeat {
		return step.More, step.Blocked
	}

	for _, event := range step.Events {
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		if !c.yield(c.changeOf(event, step), nil) {
			return false, errStopped
		}
		c.lastCursor = event.Cursor
	}
	c.lastSent = time.Now()
	return step.More, step.Blocked
}

func (c *consumer) readStep(ctx context.Context) (feed.Step, error) {
	if turns := c.options.Turns; turns != nil {
		if turns.Acquire(ctx, 1) != nil {
			return feed.Step{}, context.Cause(ctx)
		}
		defer turns.Release(1)
	}
	return c.feed.Step(ctx)
}

func (c *consumer) changeOf(event feed.Event, step feed.Step) Change {
	change := Change{Kind: ChangeKind(event.Kind), Block: event.Block, Cursor: Cursor(event.Cursor)}
	switch event.Kind {
	case feed.Rows:
		change.Rows = c.rowsInLogOrder(event.Runs)
	case feed.Reorg:
		// After a change of the nest, a table may have other columns.
		clear(c.tables)
	case feed.Reset:
		change.Entity = describeEntity(event.Entity)
	case feed.Update:
		change.Entity = describeEntity(event.Entity)
		change.Rows = appendRows(nil, change.Entity, feed.Run{Table: event.Set, Hi: event.Set.Len()})
		change.Removed = appendRows(nil, change.Entity, feed.Run{Table: event.Removed, Hi: event.Removed.Len()})
	case feed.Progress:
		change.Progress = Progress{NextBlock: step.Next, UnfinalFrom: step.Unfinal, More: step.More}
	}
	return change
}

func (c *consumer) rowsInLogOrder(runs []feed.Run) []Row {
	count := 0
	for _, run := range runs {
		count += run.Hi - run.Lo
	}

	all := make([]Row, 0, count)
	for _, run := range runs {
		all = appendRows(all, c.table(run.Table.Schema), run)
	}

	if len(runs) > 1 {
		slices.SortStableFunc(all, compareRows)
	}
	return all
}

func (c *consumer) table(schema *rows.Schema) *Table {
	if c.tables[schema.Name] == nil {
		c.tables[schema.Name] = describeTable(schema)
	}
	return c.tables[schema.Name]
}

func appendRows(dst []Row, table *Table, run feed.Run) []Row {
	for index := run.Lo; index < run.Hi; index++ {
		dst = append(dst, Row{table: table, data: run.Table, index: index})
	}
	return dst
}
