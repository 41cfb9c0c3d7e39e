package query

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// The session's two databases have the same names in them. In shapes the tables are empty.
const (
	shapes = "shapes"
	data   = "data"
)

const (
	// maxAnswerBytes bounds what the session reads from DuckDB for its own use.
	maxAnswerBytes = 256 << 20
	// maxRememberedBytes bounds the memory of the rewriter's probes.
	maxRememberedBytes = 8 << 20
	// spillFactor is how many times its memory limit a statement may spill to disk.
	spillFactor = 32
)

// session is a DuckDB that has been told of the tables and views which statements have used.
type session struct {
	duckDB  duck.Instance
	limits  Limits
	scratch string
	// purpose says what the shapes database is for. With ToCompile there is no data database.
	purpose rewrite.Purpose
	// entityRules is Engine.EntityRules for the statement at hand.
	entityRules bool

	// datasets holds the engine's own dataset, and then the attached ones.
	datasets []*dataset
	// stored holds the tables of the stored schema, by name.
	stored map[string]*storedTable
	// inForce holds the statement that last defined each stored table or setting in the data database.
	inForce map[string]string

	// readable holds the folders that the data database may read, and resolved the segments known to be in them.
	readable []string
	resolved map[string]bool

	remembered      map[string]answer
	rememberedBytes int
}

// answer is what DuckDB has said to a probe.
type answer struct {
	rows [][]duck.Value
	err  error
}

func newSession(limits Limits, scratch string, states []datasetState) (*session, error) {
	duckDB, err := duck.Start(limits.Memory)
	if err != nil {
		return nil, err
	}

	s := &session{
		duckDB:     duckDB,
		limits:     limits,
		scratch:    scratch,
		purpose:    rewrite.ToCheck,
		stored:     map[string]*storedTable{},
		inForce:    map[string]string{threadsSetting: setThreads(0)},
		resolved:   map[string]bool{},
		remembered: map[string]answer{},
	}
	for _, state := range states {
		s.datasets = append(s.datasets, newDataset(state))
	}
	return s, nil
}

// setUp makes the databases and locks them down.
func (s *session) setUp(ctx context.Context, linkedFolders []string) error {
	schemas := "CREATE SCHEMA " + storedSchema + ";"
	for _, d := range s.datasets[1:] {
		schemas += "CREATE SCHEMA " + QuoteName(d.schema) + ";"
	}

	// With statistics, DuckDB would see that the shapes are empty and plan no scan.
	shapeSettings := setThreads(1) + "SET disabled_optimizers = 'statistics_propagation';"
	if _, err := s.ask(ctx, shapes, shapeSettings+s.lockDown(nil)+schemas+rewrite.Macros(s.purpose)); err != nil {
		return err
	}
	if !s.hasRows() {
		return nil
	}

	if err := s.linkSegments(); err != nil {
		return err
	}
	s.readable = append(s.readable, linkedFolders...)

	folders := append(slices.Clone(s.readable), s.scratch)
	_, err := s.ask(ctx, data, s.lockDown(folders)+schemas+rewrite.Macros(rewrite.ToRun))
	return err
}

// hasRows reports whether the session is over a dataset. Otherwise it only compiles, and has no data database.
func (s *session) hasRows() bool { return s.datasets[0].snap != nil }

// linkSegments gives each dataset's segments a plain path, since DuckDB would take some characters in the real one for wildcards.
func (s *session) linkSegments() error {
	for i, d := range s.datasets {
		folder, err := filepath.Abs(filepath.Join(d.dir, segment.Folder))
		if err != nil {
			return err
		}

		d.segments = filepath.Join(s.scratch, fmt.Sprint("segments-", i))
		if err := os.Symlink(folder, d.segments); err != nil && !os.IsExist(err) {
			return err
		}

		// A folder that does not exist yet is found later, as a linked one is.
		if real, err := filepath.EvalSymlinks(folder); err == nil {
			s.readable = append(s.readable, real)
		}
	}
	return nil
}

// lockDown returns the statements that leave a database able to touch only the given folders.
func (s *session) lockDown(folders []string) string {
	var allowed []string
	for _, folder := range folders {
		allowed = append(allowed, quoteText(folder+"/"))
	}
	spill := ""
	if s.scratch != "" {
		spill = filepath.Join(s.scratch, "spill")
	}

	return strings.Join([]string{
		fmt.Sprintf("SET memory_limit = '%dB';", s.limits.Memory),
		fmt.Sprintf("SET temp_directory = %s;", quoteText(spill)),
		fmt.Sprintf("SET max_temp_directory_size = '%dB';", spillFactor*s.limits.Memory),
		"SET TimeZone = 'UTC';",
		fmt.Sprintf("SET allowed_directories = [%s];", strings.Join(allowed, ", ")),
		"SET enable_external_file_cache = false;",
		"SET enable_external_access = false;",
		"SET allowed_configs = ['threads', 'async_threads'];",
		"SET lock_configuration = true;",
	}, " ")
}

// moveTo puts the session over new snapshots, and reports whether the definitions that it knows still hold.
func (s *session) moveTo(states []datasetState) bool {
	for i, state := range states {
		if s.datasets[i].definitions != state.definitions {
			return false
		}
		s.datasets[i].datasetState = state
	}
	return true
}

// rowsKey is the same only while every table and view has the same rows.
func (s *session) rowsKey() string {
	var key strings.Builder
	for _, d := range s.datasets {
		fmt.Fprintln(&key, d.schema, d.definitions, d.snap.Key())
	}
	return key.String()
}

func (s *session) ask(ctx context.Context, database, sql string, args ...string) ([][]duck.Value, error) {
	return s.duckDB.Query(ctx, duck.Request{Database: database, SQL: sql, Args: args, MaxBytes: maxAnswerBytes})
}

// probe is ask for a statement whose answer never changes.
func (s *session) probe(ctx context.Context, sql string, args ...string) ([][]duck.Value, error) {
	key := sql + strings.Join(args, "\x00")
	if known, isKnown := s.remembered[key]; isKnown {
		return known.rows, known.err
	}

	// Any failure but a mistake in the statement ends the session, and its memory with it.
	rows, err := s.ask(ctx, shapes, sql, args...)

	if s.rememberedBytes > maxRememberedBytes {
		clear(s.remembered)
		s.rememberedBytes = 0
	}
	s.remembered[key] = answer{rows: rows, err: err}
	s.rememberedBytes += len(key) + sizeOf(rows)
	return rows, err
}

// defineInBoth runs one statement in the shapes database, and then its counterpart in the data database.
func (s *session) defineInBoth(ctx context.Context, forShapes, forData string) error {
	if _, err := s.ask(ctx, shapes, forShapes); err != nil || !s.hasRows() {
		return err
	}
	_, err := s.ask(ctx, data, forData)
	return err
}
