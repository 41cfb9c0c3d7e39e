package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

type schemaCommand struct {
	app  *app
	nest nestFlags
}

func newSchemaCommand(a *app) *cobra.Command {
	c := &schemaCommand{app: a}
	cmd := &cobra.Command{
		Use:     "schema",
		Short:   "Check a nest and list its tables and columns, offline",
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

	entities, err := entity.Describe(cmd.Context(), n)
	if err != nil {
		return err
	}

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
	for _, e := range n.Entities {
		fmt.Fprintf(out, "%s (an entity, by %s)\n", e.Name, strings.Join(e.Key, ", "))
		for _, column := range entities[e.Name] {
			fmt.Fprintf(out, "  %s\t%s\n", column.Name, column.Type)
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}

	result := map[string]any{
		"nest":     n.Name,
		"identity": n.Identity(),
		"entities": entities,
		"tables":   schemaOf(n),
	}
	return c.app.print(result, "%s", text.String())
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
