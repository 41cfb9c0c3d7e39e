package mirror

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer"
)

// prepare makes the schema ready for a selection, and reads its state.
func (s *session) prepare(ctx context.Context, wanted selection, rebuild bool) error {
	if err := s.exec(ctx, beginTransaction); err != nil {
		return err
	}
	if err := s.claimSchema(ctx); err != nil {
		return err
	}

	var err error
	s.state, err = s.lockState(ctx)
	if err != nil {
		return err
	}

	if rebuild || s.state.dataset == "" {
		err = s.startAfresh(ctx, wanted)
	} else {
		err = s.checkState(wanted)
	}
	if err != nil {
		return err
	}
	if err := s.exec(ctx, "COMMIT"); err != nil {
		return err
	}

	return s.dropOtherEntities(ctx, wanted)
}

// claimSchema makes sure that the schema exists and has a state table. It takes
// over an existing schema only if that is empty, as one is that an administrator made for it.
func (s *session) claimSchema(ctx context.Context) error {
	// Two mirrors that start together would otherwise both try to create it.
	if err := s.exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('mynah mirror ' || $1))", s.schema); err != nil {
		return err
	}

	var encoding string
	var exists bool
	var relations []string
	row := s.conn.QueryRow(ctx, `SELECT current_setting('server_encoding'),
		EXISTS (SELECT FROM pg_namespace WHERE nspname = $1),
		ARRAY (SELECT relname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 ORDER BY 1)`, s.schema)
	if err := row.Scan(&encoding, &exists, &relations); err != nil {
		return err
	}

	switch {
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("%w: its encoding is %s, which cannot hold all text; create a database with the encoding UTF8", ErrConfig, encoding)
	case slices.Contains(relations, stateTable):
		return nil
	case len(relations) > 0:
		return fmt.Errorf("the schema %s %w: it has %s, and no mirror made that", s.schema, ErrForeignSchema, quote(relations[0]))
	}

	// IF NOT EXISTS would need the privilege to create schemas even if this one is there.
	if !exists {
		if err := s.exec(ctx, "CREATE SCHEMA "+quote(s.schema)); err != nil {
			return err
		}
	}
	return s.createState(ctx)
}

// startAfresh drops the tables that an earlier mirror made, and makes the wanted ones.
// An entity's table is made later, once the feed has said what its columns are.
func (s *session) startAfresh(ctx context.Context, wanted selection) error {
	for _, made := range []map[string]string{s.state.tables, s.state.entities} {
		for name := range made {
			if err := s.dropTable(ctx, name); err != nil {
				return err
			}
		}
	}

	s.state = state{dataset: wanted.dataset, tables: definitions(wanted.tables), entities: map[string]string{}, commits: s.state.commits}
	for _, table := range wanted.tables {
		if err := s.createTable(ctx, table); err != nil {
			return err
		}
	}

	if err := s.saveTables(ctx); err != nil {
		return err
	}
	return s.saveCursor(ctx)
}

func definitions(tables []*indexer.Table) map[string]string {
	all := map[string]string{}
	for _, table := range tables {
		all[table.Name] = definition(table)
	}
	return all
}

// checkState refuses to go on from a cursor that was made for other tables, since they would lack their earlier rows.
func (s *session) checkState(wanted selection) error {
	if s.state.dataset != wanted.dataset {
		return fmt.Errorf("the schema %s %w: it was made from another nest, or from another first block", s.schema, ErrOtherData)
	}
	if !maps.Equal(s.state.tables, definitions(wanted.tables)) {
		names := strings.Join(slices.Sorted(maps.Keys(s.state.tables)), ", ")
		return fmt.Errorf("the schema %s %w: it was made for the tables [%.500s]", s.schema, ErrOtherData, names)
	}
	return nil
}

// dropOtherEntities drops the entities that are no longer wanted, which would
// otherwise go stale. It leaves the transaction open, so that the first commit
// also removes them from the cursor.
func (s *session) dropOtherEntities(ctx context.Context, wanted selection) error {
	for name := range s.state.entities {
		if slices.Contains(wanted.entities, name) {
			continue
		}
		if err := s.begin(ctx); err != nil {
			return err
		}
		if err := s.dropTable(ctx, name); err != nil {
			return err
		}

		delete(s.state.entities, name)
		if err := s.saveTables(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) createTable(ctx context.Context, table *indexer.Table) error {
	name := s.table(table.Name)
	statements := fmt.Sprintf("CREATE TABLE %s (%s);", name, definition(table))

	switch {
	case !table.IsEntity:
		statements += fmt.Sprintf("CREATE INDEX ON %s (block_number)", name)
	case len(table.Key) == 1:
		// A hash index serves an app's lookups, and has no limit on the length of a value.
		statements += fmt.Sprintf("CREATE INDEX ON %s USING hash (%s)", name, quote(postgresName(table.Columns[table.Key[0]].Name)))
	}
	return s.exec(ctx, statements)
}

// dropTable does not cascade, since what depends on a table is not the mirror's to drop.
func (s *session) dropTable(ctx context.Context, name string) error {
	return s.exec(ctx, "DROP TABLE IF EXISTS "+s.table(name))
}
