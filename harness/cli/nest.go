package cli

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/entity"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

func (a *app) initCommand() *cobra.Command {
	o := a.options()
	var scaffold nest.Scaffold
	var abiFile, chain string
	cmd := &cobra.Command{
		Use:     "init ADDRESS",
		Short:   "Create a nest for one contract",
		Example: "  mynah init 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48 --abi usdc.json --start-block 6_082_465 --dir usdc",
		Args:    cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if scaffold.Address, err = nest.ParseAddress(args[0]); err != nil {
				return usageError{err}
			}
			var hint string
			if scaffold.Chain, hint = nest.ParseChain(chain); hint != "" {
				return usagef("unknown chain %q%s; any other can be given by its id", chain, hint)
			}
			if scaffold.ABI, err = readABI(abiFile); err != nil {
				return err
			}
			if scaffold.Alias == "" {
				scaffold.Alias = aliasFor(abiFile)
			}
			return o.writeNest(scaffold)
		},
	}
	o.dirFlag(cmd)
	cmd.Flags().StringArrayVar(&o.settings.Endpoints, "rpc", nil, "an endpoint's `URL`, kept in the nest unless it may hold a key; repeatable")
	cmd.Flags().StringVar(&abiFile, "abi", "", "the ABI: a plain array, a build artifact or an Etherscan answer, in a `file`")
	cmd.Flags().StringVar(&chain, "chain", "mainnet", "the chain's name or id")
	cmd.Flags().StringVar(&scaffold.Alias, "alias", "", "the prefix of the tables' names (default: the ABI file's name)")
	numberFlag(cmd, &scaffold.StartBlock, "start-block", "the block in which the contract was deployed")
	return cmd
}

func readABI(file string) (*abi.ABI, error) {
	if file == "" {
		return nil, usagef("name the contract's ABI with --abi FILE")
	}
	data, err := userfile.Read(file)
	if err != nil {
		return nil, usageError{err}
	}
	parsed, err := abi.Parse(data)
	if err != nil {
		return nil, &userfile.Error{File: file, Err: err}
	}
	return parsed, nil
}

func aliasFor(abiFile string) string {
	name, _, _ := strings.Cut(strings.ToLower(filepath.Base(abiFile)), ".")
	name = strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(name, "_"), "_")
	if name == "" || name[0] <= '9' || slices.Contains([]string{"abi", "artifact", "metadata"}, name) {
		return "contract"
	}
	return name
}

func (o *options) writeNest(scaffold nest.Scaffold) error {
	if len(o.settings.Endpoints) > 0 {
		origins, err := rpc.Origins(o.settings.Endpoints)
		if err != nil {
			return err
		}
		for i, origin := range origins {
			if origin == strings.TrimSuffix(o.settings.Endpoints[i], "/") {
				scaffold.RPCURLs = append(scaffold.RPCURLs, origin)
			} else {
				fmt.Fprintf(o.console, "note: the URL of %s may hold a key, so it is not saved; give it by --rpc or MYNAH_RPC\n", origin)
			}
		}
	}
	files, err := scaffold.Files()
	if err != nil {
		return usageError{err}
	}
	n, err := nest.Load(files)
	if err != nil {
		return err
	}
	if err := files.WriteTo(o.dir); err != nil {
		return err
	}
	return o.print(map[string]any{"dir": o.dir, "tables": schemaOf(n)},
		"created %s with %d tables\nnext: mynah schema --dir %[3]s, then mynah backfill --dir %[3]s --rpc URL\n", filepath.Join(o.dir, "nest.toml"), len(n.Tables), o.dir)
}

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
					fmt.Fprintf(out, "  %s\t%s%s\n", f.Name, f.Type, map[bool]string{true: ", or NULL"}[f.Nullable])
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
