package cli

import (
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/reports"
)

type schemaCommand struct {
	app  *app
	nest nestFlags
}

func newSchemaCommand(a *app) *cobra.Command {
	c := &schemaCommand{app: a}
	cmd := &cobra.Command{
		Use:   "schema",
		Short: "Check a nest, and list its tables, entities and views with their columns",
		Long: `It compiles every view, check and entity, and names the file of each one that is wrong.
It needs neither a dataset nor the network.`,
		Example: "  mynah schema --dir usdc",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}

	c.nest.add(cmd)
	return cmd
}

func (c *schemaCommand) run(cmd *cobra.Command, _ []string) error {
	n, err := c.nest.load(c.app)
	if err != nil {
		return err
	}

	compiled, err := entity.CompileNest(cmd.Context(), n)
	if err != nil {
		return err
	}

	var mistakes []error
	columns := map[query.Kind]map[string][]sqlColumn{query.KindEntity: {}, query.KindView: {}, query.KindCheck: {}}
	for _, piece := range compiled {
		mistakes = append(mistakes, piece.Err)
		for _, column := range piece.Columns {
			described := sqlColumn{Name: column.Name, Type: column.Type, Numeric: column.Numeric}
			columns[piece.Kind][piece.Name] = append(columns[piece.Kind][piece.Name], described)
		}
	}
	if err := errors.Join(mistakes...); err != nil {
		return err
	}

	result := map[string]any{
		"nest":     n.Name,
		"identity": n.Identity(),
		"tables":   schemaOf(n),
		"entities": columns[query.KindEntity],
		"views":    columns[query.KindView],
		"checks":   columns[query.KindCheck],
	}
	return c.app.print(result, "%s", describeSchema(n, compiled))
}

func describeSchema(n *nest.Nest, compiled []query.Compiled) string {
	var text strings.Builder
	out := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)

	for _, table := range n.Tables {
		fmt.Fprintln(out, table.Name)
		for _, field := range table.Fields {
			orNull := ""
			if field.Nullable {
				orNull = ", or NULL"
			}
			fmt.Fprintf(out, "  %s\t%s%s\n", field.Name, field.Type, orNull)
		}
	}

	keys := map[string]string{}
	for _, e := range n.Entities {
		keys[e.Name] = strings.Join(e.Key, ", ")
	}
	for _, piece := range compiled {
		name := reports.Printable(piece.Name)
		switch piece.Kind {
		case query.KindCheck:
			fmt.Fprintf(out, "%s (a check)\n", name)
			continue
		case query.KindEntity:
			fmt.Fprintf(out, "%s (an entity, by %s)\n", name, keys[piece.Name])
		case query.KindView:
			fmt.Fprintf(out, "%s (a view)\n", name)
		}

		for _, column := range piece.Columns {
			fmt.Fprintf(out, "  %s\t%s\n", reports.Printable(column.Name), reports.Printable(column.Type))
		}
	}

	_ = out.Flush() // A strings.Builder cannot fail.
	return text.String()
}

// sqlColumn is a column of an entity, view or check as --json prints it.
type sqlColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Numeric marks text that holds an exact number.
	Numeric bool `json:"numeric,omitempty"`
}

// tableSchema is a table as --json prints it.
type tableSchema struct {
	Name    string       `json:"name"`
	Columns []rows.Field `json:"columns"`
}

func schemaOf(n *nest.Nest) []tableSchema {
	var tables []tableSchema
	for _, table := range n.Tables {
		tables = append(tables, tableSchema{Name: table.Name, Columns: table.Fields})
	}
	return tables
}
