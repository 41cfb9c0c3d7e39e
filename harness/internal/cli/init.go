package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/lookup"
	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/indexer/userfile"
	"github.com/mynah-indexer/mynah/reports"
)

// scaffolder fills in what the command line leaves out of a first nest.
type scaffolder struct {
	*options
	nest.Scaffold
	abiFile, chain string
	start          *uint64
	// endpoint is empty if there is none to ask.
	endpoint string
}

func (a *app) initCommand() *cobra.Command {
	s := scaffolder{options: a.options()}
	cmd := &cobra.Command{
		Use:   "init ADDRESS",
		Short: "Create a nest for one contract",
		Long: `Without --abi, ask Sourcify for the verified ABI, and then Etherscan if $ETHERSCAN_API_KEY is set; $MYNAH_SOURCIFY and $MYNAH_ETHERSCAN name other servers.
With an endpoint, find the chain and the deployment block. An endpoint's URL is kept in the nest unless it may hold a key.`,
		Example: `  mynah init 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48 --rpc "$RPC_URL" --alias usdc
  mynah init 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48 --abi usdc.json --start-block 6_082_465 --dir usdc`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if s.Address, err = nest.ParseAddress(args[0]); err != nil {
				return usageError{err}
			}
			for _, step := range []func(context.Context) error{s.takeEndpoints, s.findChain, s.findABI, s.findStart} {
				if err := step(cmd.Context()); err != nil {
					return err
				}
			}
			return s.write()
		},
	}
	s.dirFlag(cmd)
	s.rpcFlag(cmd)
	cmd.Flags().StringVar(&s.abiFile, "abi", "", "the ABI: a plain array, a build artifact or an Etherscan answer, in a `file`")
	cmd.Flags().StringVar(&s.chain, "chain", "", "the chain's name or id (default: the endpoint's, else mainnet)")
	cmd.Flags().StringVar(&s.Alias, "alias", "", "the prefix of the tables' names (default: the ABI file's name, or the contract's)")
	blockFlag(cmd, &s.start, "start-block", "the first block to index (default: the deployment's, else 0)")
	return cmd
}

func (s *scaffolder) note(format string, args ...any) {
	fmt.Fprintln(s.console, "note:", reports.Printable(fmt.Sprintf(format, args...)))
}

func (s *scaffolder) takeEndpoints(context.Context) error {
	urls := s.endpoints(s.settings.Endpoints, "MYNAH_RPC", nil)
	if len(urls) == 0 {
		return nil
	}
	origins, err := rpc.Origins(urls)
	for i := 0; i < len(s.settings.Endpoints) && err == nil; i++ {
		if origins[i] == strings.TrimSuffix(urls[i], "/") {
			s.RPCURLs = append(s.RPCURLs, origins[i])
		} else {
			s.note("the URL of %s may hold a key, so it is not saved; give it by --rpc or MYNAH_RPC", origins[i])
		}
	}
	s.endpoint = strings.TrimSpace(urls[0])
	return err
}

func (s *scaffolder) findChain(ctx context.Context) error {
	var hint string
	if s.Chain, hint = nest.ParseChain(cmp.Or(s.chain, "mainnet")); hint != "" {
		return usagef("unknown chain %q%s; any other can be given by its id", s.chain, hint)
	} else if s.endpoint == "" || s.chain != "" && s.start != nil {
		return nil
	}
	switch id, err := lookup.ChainID(ctx, s.endpoint); {
	case err != nil:
		s.endpoint = ""
		s.note("the endpoint does not answer (%v), so the chain is taken to be %s", err, s.Chain.Name)
	case s.chain == "":
		s.Chain = nest.ChainByID(id)
	case id != s.Chain.ID:
		return fmt.Errorf("%w: the endpoint serves chain %d, not %s; change --chain or --rpc", rpc.ErrWrongChain, id, s.Chain.Name)
	}
	return nil
}

func (s *scaffolder) findABI(ctx context.Context) error {
	if s.abiFile != "" {
		name, _, _ := strings.Cut(filepath.Base(s.abiFile), ".")
		data, err := userfile.Read(s.abiFile)
		if s.Alias = cmp.Or(s.Alias, aliasFor(name)); err != nil {
			return usageError{err}
		} else if s.ABI, err = abi.Parse(data); err != nil {
			return &userfile.Error{File: s.abiFile, Err: err}
		}
		return nil
	}
	services := lookup.Services{
		Sourcify: cmp.Or(os.Getenv("MYNAH_SOURCIFY"), lookup.Sourcify), Etherscan: cmp.Or(os.Getenv("MYNAH_ETHERSCAN"), lookup.Etherscan), EtherscanKey: strings.TrimSpace(os.Getenv("ETHERSCAN_API_KEY")),
	}
	s.secrets.LearnURL("?apikey=" + services.EtherscanKey)
	c, err := services.Contract(ctx, s.Chain.ID, s.Address)
	if err != nil {
		if err = fmt.Errorf("no ABI was found for %w; or give the ABI with --abi FILE", err); errors.Is(err, lookup.ErrNotVerified) {
			return usageError{err}
		}
		return err
	}
	if s.ABI, s.Alias = c.ABI, cmp.Or(s.Alias, aliasFor(c.Name)); len(c.Implementations) > 0 {
		s.note("it is a proxy, so the ABI is that of %v today; earlier implementations may have had other events", c.Implementations)
	}
	s.note("the ABI of %s is from %s", c.Name, c.Service)
	return nil
}

func aliasFor(name string) string {
	name = strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(name), "_"), "_")
	if name == "" || name[0] <= '9' || slices.Contains([]string{"abi", "artifact", "metadata"}, name) {
		return "contract"
	}
	return name
}

// findStart falls back to block 0, which is slow but never wrong.
func (s *scaffolder) findStart(ctx context.Context) (err error) {
	if s.start != nil {
		s.StartBlock = *s.start
	} else if s.endpoint != "" {
		if s.StartBlock, err = lookup.Deployment(ctx, s.endpoint, s.Address); err != nil {
			s.note("the deployment block was not found (%v); start_block is 0 until you set it", err)
		}
	}
	return context.Cause(ctx)
}

func (s *scaffolder) write() error {
	files, err := s.Files()
	if err != nil {
		return usageError{err}
	}
	n, err := nest.Load(files)
	if err != nil {
		return err
	}
	if err := files.WriteTo(s.dir); err != nil {
		return err
	}
	return s.print(map[string]any{"dir": s.dir, "chain_id": s.Chain.ID, "start_block": s.StartBlock, "tables": schemaOf(n)},
		"created %s with %d tables, on %s from block %d\nnext: mynah schema --dir %[5]s, then mynah backfill --dir %[5]s\n", filepath.Join(s.dir, "nest.toml"), len(n.Tables), s.Chain.Name, s.StartBlock, s.dir)
}
