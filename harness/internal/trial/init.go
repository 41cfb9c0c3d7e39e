package trial

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
)

const template = `[program]
# Your indexer. It gets MYNAH_RPC, MYNAH_WS, MYNAH_CHAIN_ID, MYNAH_FROM, MYNAH_TO and MYNAH_SCRATCH,
# a folder for its data. It may exit when it is done, or run for ever.
command = %s
# prepare = ["./reset-database"] # runs before each scenario
# max_rss = "256MB"              # of its whole process tree
# parallel = 4                   # scenarios at once, if its runs share no database and no port

[chain]
%s

[[references]]
name = %q
# What it should hold, as SQL over the nest's tables. Its columns must have these names.
query = '%s'
key = ["block_number", "log_index"]
# How to read what it does hold. Give file, command, graphql with entity, or postgres or sqlite with sql.
file = "$MYNAH_SCRATCH/rows.csv"
# sqlite = "$MYNAH_SCRATCH/index.db"
# sql = "SELECT * FROM events"
`

// Init writes a first trial.toml into a folder, for a tape or, if that is "", for the synthetic
// chain. Its reference is the event that has the most rows. The command may be empty.
func Init(ctx context.Context, dir, tape string, command []string) error {
	config := &Config{Dir: dir, Chain: ChainConfig{Tape: tape}}
	ground, err := Stage(ctx, config)
	if err != nil {
		return err
	}
	defer ground.Close()

	table, columns, err := ground.busiestEvent(ctx)
	if err != nil {
		return err
	}
	statement := fmt.Sprintf("SELECT %s FROM %s", strings.Join(columns, ", "), table)

	chain := `# tape = "run.tape" # without one, the synthetic chain is used`
	if tape != "" {
		relative, err := relativePath(dir, tape)
		if err != nil {
			return err
		}
		chain = fmt.Sprintf("tape = %q", relative)
	}

	if len(command) == 0 {
		command = []string{"./indexer"}
	}
	var quoted []string
	for _, argument := range command {
		quoted = append(quoted, fmt.Sprintf("%q", argument))
	}

	text := fmt.Sprintf(template, "["+strings.Join(quoted, ", ")+"]", chain, table, statement)
	return nest.Bundle{FileName: text}.WriteTo(dir)
}

func relativePath(dir, path string) (string, error) {
	dir, dirErr := filepath.Abs(dir)
	path, pathErr := filepath.Abs(path)
	if err := errors.Join(dirErr, pathErr); err != nil {
		return "", err
	}
	relative, err := filepath.Rel(dir, path)
	return filepath.ToSlash(relative), err
}

// busiestEvent returns the table of the event with the most rows, and its key and parameters as SQL.
func (g *Ground) busiestEvent(ctx context.Context) (table string, columns []string, err error) {
	var most int
	err = g.expected.WithEngine(func(engine *query.Engine) error {
		for _, source := range g.expected.Nest.Sources {
			for _, event := range source.Events {
				result, err := engine.Query(ctx, fmt.Sprintf(`SELECT block_number FROM "%s"`, event.Table.Name))
				if err != nil {
					return err
				}
				if len(result.Rows) <= most {
					continue
				}

				most = len(result.Rows)
				table = event.Table.Name
				columns = []string{"block_number", "log_index"}
				for _, column := range event.Table.Fields[event.First:] {
					columns = append(columns, `"`+column.Name+`"`)
				}
			}
		}
		return nil
	})
	if err == nil && most == 0 {
		err = fmt.Errorf("%w: no event of the nest occurs in %s", ErrSetup, g.source())
	}
	return table, columns, err
}
