// Package mirror keeps a copy of a dataset's tables and entities in PostgreSQL.
//
// It applies the dataset's feed of changes, and rests on one invariant: the rows
// in the database are always exactly those that its stored cursor describes.
//
//   - Every transaction stores the cursor together with the rows. After any
//     failure, even one that leaves a commit's fate unknown, the mirror connects
//     again, reads the cursor and goes on from there.
//   - Every transaction first locks the cursor, and gives up if it has moved. Two
//     mirrors of one schema therefore cannot add a row twice.
//   - A reorg, or a change to an entity, stays in one transaction until the feed
//     has caught up. Readers never see rows taken away but not yet replaced.
//
// One goroutine reads the feed and encodes rows (plan.go) while another sends
// them (session.go), so that the database is never kept waiting.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	firstPause = 250 * time.Millisecond
	maxPause   = 10 * time.Second
	// patience is how long a mirror that does not follow tries to get the database back.
	patience = 2 * time.Minute
	// queuedWrites is how far the reading of the feed may run ahead of the database.
	queuedWrites = 16
)

var (
	// ErrConfig means that the database cannot be used as it was named.
	ErrConfig = errors.New("cannot use the database")
	// ErrForeignSchema means that the schema holds things that no mirror made.
	ErrForeignSchema = errors.New("is in use by something else")
	// ErrOtherData means that the schema is a mirror, but not of these tables of this dataset.
	ErrOtherData = errors.New("is a mirror of other data")
)

// Options says what to copy, and where to.
type Options struct {
	Source *snapshot.Source
	// URL names the database. It may hold a password, so no message shows it.
	URL    string
	Schema string
	// Tables names the tables and entities to copy. The default is all of both.
	Tables []string
	// Follow keeps the mirror at the dataset's head, looking for more at every Poll.
	Follow bool
	Poll   time.Duration
	// Rebuild drops the tables of an earlier mirror in the schema, and starts afresh.
	Rebuild bool
	Log     *slog.Logger
}

// Result says what a run has committed.
type Result struct {
	// Block is the last block that the mirror has.
	Block uint64 `json:"block"`
	// Rows counts the rows that this run wrote, and Commits its transactions.
	Rows      uint64 `json:"rows"`
	Commits   uint64 `json:"commits"`
	Synthetic bool   `json:"synthetic,omitempty"`
}

// mirror is one run, which lasts through lost connections.
type mirror struct {
	options Options
	config  *pgx.ConnConfig
	reader  *indexer.Reader

	// reached says that the database has answered once, so its address is right.
	reached bool
	// rebuild is set until the old tables have been dropped.
	rebuild bool
	result  Result
	// logged is when progress was last logged.
	logged time.Time
}

// Run brings the mirror up to date. If it follows, it returns only when ctx
// ends, which is no error, or on a failure that waiting cannot mend.
func Run(ctx context.Context, options Options) (Result, error) {
	if err := checkSchemaName(options.Schema); err != nil {
		return Result{}, err
	}
	config, err := parseURL(options.URL)
	if err != nil {
		return Result{}, err
	}

	m := &mirror{
		options: options,
		config:  config,
		reader:  indexer.NewReader(options.Source),
		rebuild: options.Rebuild,
		logged:  time.Now(),
	}
	defer m.reader.Close()

	err = m.retry(ctx)
	if options.Follow && ctx.Err() != nil {
		return m.result, nil
	}
	return m.result, err
}

// retry makes attempts for as long as there is hope that one succeeds.
func (m *mirror) retry(ctx context.Context) error {
	pause := firstPause
	lastCommit := time.Now()
	var lastFailure string
	for {
		commits := m.result.Commits
		err := m.attempt(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}

		if m.result.Commits > commits {
			pause = firstPause
			lastCommit = time.Now()
		}
		outOfPatience := !m.options.Follow && time.Since(lastCommit) > patience
		if !m.mayPass(err) || outOfPatience {
			return err
		}

		if err.Error() != lastFailure || pause == maxPause {
			m.options.Log.Warn("the mirror will try again", "because", err)
		}
		lastFailure = err.Error()

		select {
		case <-time.After(pause):
			pause = min(2*pause, maxPause)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// datasetNotReady lists the states of a dataset that its writer may end.
var datasetNotReady = []error{
	segment.ErrNoDataset,
	snapshot.ErrNoCopy,
	indexer.ErrNotHeld,
	indexer.ErrEntityUnavailable,
	indexer.ErrEntityFaulted,
}

// mayPass reports whether a failure is worth waiting out.
func (m *mirror) mayPass(err error) bool {
	if failure, ok := errors.AsType[*databaseError](err); ok {
		return m.reached && failure.mayPass()
	}
	return m.options.Follow && slices.ContainsFunc(datasetNotReady, func(target error) bool { return errors.Is(err, target) })
}

// attempt mirrors over one connection.
func (m *mirror) attempt(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, m.config)
	if err != nil {
		return fromDatabase(err)
	}
	defer disconnect(conn)
	m.reached = true

	wanted, err := m.describe(ctx)
	if err != nil {
		return err
	}
	s := &session{conn: conn, schema: m.options.Schema, committed: m.committed}
	if err := s.prepare(ctx, wanted, m.rebuild); err != nil {
		return fromDatabase(err)
	}
	m.rebuild = false
	m.result.Block = s.state.block

	// A follower first catches up as any mirror would. That way a dataset which
	// is behind the cursor is an error that gets logged, not a silent wait.
	err = m.copyChanges(ctx, s, wanted, false)
	if err == nil && m.options.Follow {
		m.options.Log.Info("following the dataset", "block", m.result.Block)
		err = m.copyChanges(ctx, s, wanted, true)
	}

	if errors.Is(err, indexer.ErrCursor) {
		return fmt.Errorf("the schema %s %w: its cursor does not fit (%w)", s.schema, ErrOtherData, err)
	}
	return err
}

// copyChanges applies the feed from the session's cursor on.
func (m *mirror) copyChanges(ctx context.Context, s *session, wanted selection, follow bool) error {
	options := indexer.ChangeOptions{Tables: wanted.names(), Follow: follow, Poll: m.options.Poll}
	cursor := s.state.cursor
	writes := make(chan write, queuedWrites)

	// If the feed fails, the writes that it has queued are still good, so only a failed write stops the other side.
	var feedErr error
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(writes)
		feedErr = plan(ctx, m.reader.Changes(ctx, cursor, options), writes)
		return nil
	})
	group.Go(func() error {
		for apply := range writes {
			if err := apply(ctx, s); err != nil {
				return fromDatabase(err)
			}
		}
		return nil
	})

	if err := group.Wait(); err != nil {
		return err
	}
	return feedErr
}

func (m *mirror) committed(block, rows uint64) {
	m.result.Block = block
	m.result.Rows += rows
	m.result.Commits++

	if time.Since(m.logged) > 30*time.Second {
		m.logged = time.Now()
		m.options.Log.Info("mirroring", "block", block, "rows", m.result.Rows)
	}
}
