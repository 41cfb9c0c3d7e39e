package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/reports"
)

// Entities compares each of the nest's entities with DuckDB's computation of it from scratch.
func Entities(ctx context.Context, s Subject) (*reports.Report, error) {
	r, err := s.open(ctx, "verify entities")
	if err != nil {
		return nil, err
	}
	if len(s.Nest.Entities) == 0 {
		r.Add(reports.Check{Name: "entities", Status: reports.Unclear, Summary: "nothing was compared: the nest has no " + nest.EntitiesFile})
		return r, nil
	}
	return r, s.WithEngine(func(engine *query.Engine) error {
		for _, e := range s.Nest.Entities {
			check, err := Entity(ctx, engine, e)
			if err != nil {
				return err
			}
			r.Add(check)
		}
		return nil
	})
}

// Entity is Entities for one, with an engine that is used for nothing else. One statement
// reads both sides, so they are as of the same block even while the dataset grows.
func Entity(ctx context.Context, engine *query.Engine, e nest.Entity) (reports.Check, error) {
	name := "entity " + e.Name
	engine.AllowFloats = true
	shape, err := engine.Query(ctx, "FROM "+query.QuoteName(e.Name)+" LIMIT 0")
	if errors.Is(err, snapshot.ErrFaulted) {
		return reports.Judge(name, "", []string{err.Error()}), nil
	} else if err != nil {
		return reports.Check{}, err
	}
	var names, keyNames, keys, cells []string
	for _, key := range e.Key {
		keyNames = append(keyNames, query.QuoteName(key))
	}
	for _, c := range shape.Columns {
		column := query.QuoteName(c.Name)
		same := fmt.Sprintf("kept.%[1]s IS NOT DISTINCT FROM fresh.%[1]s", column)
		if names = append(names, column); c.Type == "DOUBLE" { // DuckDB rounds as it adds
			same = fmt.Sprintf("(%s OR abs(kept.%[2]s - fresh.%[2]s) <= 1e-9 * greatest(abs(kept.%[2]s), 1))", same, column)
		} else if slices.ContainsFunc(e.Key, func(key string) bool { return strings.EqualFold(key, c.Name) }) {
			keys = append(keys, same)
		}
		cells = append(cells, same)
	}
	spell := func(side string) string {
		return fmt.Sprintf("if(%[1]s.__there, concat_ws(', ', coalesce(%[1]s.%s::VARCHAR, 'NULL')), 'no row')", side, strings.Join(names, "::VARCHAR, 'NULL'), coalesce("+side+"."))
	}
	result, err := engine.Query(ctx, fmt.Sprintf(`SELECT count(*), count(*) FILTER (NOT same), count(*) FILTER (twin), min(words) FILTER (NOT same) FROM (
SELECT coalesce(kept.__there AND fresh.__there AND %s, false) AS same, fresh.__twin AS twin, if(same, NULL, 'it has ' || %s || '; recomputation has ' || %s) AS words
FROM (SELECT *, true AS __there FROM %s) kept FULL JOIN (SELECT *, true AS __there, count(*) OVER (PARTITION BY %s) > 1 AS __twin FROM (%s
) whole(%s)) fresh ON %s)`, strings.Join(cells, " AND "), spell("kept"), spell("fresh"), query.QuoteName(e.Name), strings.Join(keyNames, ", "), query.OneStatement(e.SQL), strings.Join(names, ", "),
		strings.Join(append(keys, "true"), " AND ")))
	if err != nil {
		return reports.Check{}, err
	}
	row := result.Rows[0]
	if row[2].Text != "0" {
		return reports.Judge(name, "", []string{"recomputation has rows that share a key, and the entity only one of them"}), nil
	} else if row[1].Text != "0" {
		return reports.Judge(name, "", []string{fmt.Sprintf("%s of %s rows differ as of block %d; in one, %.500s", row[1].Text, row[0].Text, result.Provenance.AsOf, row[3].Text)}), nil
	}
	return reports.Judge(name, fmt.Sprintf("its %s rows equal DuckDB's recomputation, as of block %d", row[0].Text, result.Provenance.AsOf), nil), nil
}
