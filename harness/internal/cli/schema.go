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

type tableSchema struct {
	Name    string       `json:"name"`
	Columns []rows.Field `json:"columns"`
}

func schemaOf(n *nest.Nest) (tables []tableSchema) {
	for _, t := range n.Tables {
		tables = append(tables, tableSchema{t.Name, t.Fields})
	}
	return tables
}

func (a *app) schemaCommand() *cobra.Command {
	o := a.options()
	cmd := &cobra.Command{
		Use:     "schema",
		Short:   "Check a nest and list its tables and columns, offline",
		Example: "  mynah schema --dir usdc",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			n, err := o.loadNest()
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
				for _, f := range table.Fields {
					orNull := ""
					if f.Nullable {
						orNull = ", or NULL"
					}
					fmt.Fprintf(out, "  %s\t%s%s\n", f.Name, f.Type, orNull)
				}
			}
			for _, e := range n.Entities {
				fmt.Fprintf(out, "%s (an entity, by %s)\n", e.Name, strings.Join(e.Key, ", "))
				for _, c := range entities[e.Name] {
					fmt.Fprintf(out, "  %s\t%s\n", c.Name, c.Type)
				}
			}
			if err := out.Flush(); err != nil {
				return err
			}
			return a.print(map[string]any{"nest": n.Name, "identity": n.Identity(), "entities": entities, "tables": schemaOf(n)}, "%s", text.String())
		},
	}
	o.dirFlag(cmd)
	return cmd
}
