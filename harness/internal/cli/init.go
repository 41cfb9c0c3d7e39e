package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/lookup"
	"github.com/mynah-indexer/mynah/harness/internal/scaffold"
)

type initCommand struct {
	app       *app
	nest      nestFlags
	endpoints endpointFlags
	request   scaffold.Request
}

func newInitCommand(a *app) *cobra.Command {
	c := &initCommand{app: a}
	cmd := &cobra.Command{
		Use:   "init ADDRESS",
		Short: "Create a nest for one contract",
		Long: `A nest is a folder that says what to index. Without --abi, the ABI is fetched from Sourcify, or else from Etherscan
if $ETHERSCAN_API_KEY is set. $MYNAH_SOURCIFY and $MYNAH_ETHERSCAN name other servers for those.
If you give an endpoint, it is asked for the chain and the block of the deployment. Its URL is saved in the nest unless it may hold a key.`,
		Example: `  mynah init 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48 --rpc "$RPC_URL" --alias usdc
  mynah init 0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48 --abi usdc.json --start-block 6_082_465 --dir usdc`,
		Args: cobra.ExactArgs(1),
		RunE: c.run,
	}

	c.nest.add(cmd)
	c.endpoints.addRPC(cmd)

	flags := cmd.Flags()
	flags.StringVar(&c.request.ABIFile, "abi", "", "the ABI: a plain array, a build artifact or an Etherscan answer, in a `file`")
	flags.StringVar(&c.request.Chain, "chain", "", "the chain's name or id (default: the endpoint's, else mainnet)")
	flags.StringVar(&c.request.Alias, "alias", "", "the prefix of the tables' names (default: the ABI file's name, or the contract's)")
	blockFlag(cmd, &c.request.StartBlock, "start-block", "the first block to index (default: the deployment's, else 0)")
	return cmd
}

func (c *initCommand) run(cmd *cobra.Command, args []string) error {
	endpoints, err := c.endpoints.rpcURLs(c.app, nil)
	if err != nil {
		return err
	}

	request := c.request
	request.Address = args[0]
	request.Dir = c.nest.dir
	request.Endpoints = endpoints
	request.Transport = c.app.network.Transport()
	request.SaveEndpoints = len(c.endpoints.rpc) > 0
	request.Note = c.app.note
	request.Withheld = func(origin string) {
		c.app.note("the URL of %s may hold a key, so it is not saved; give it by --rpc or MYNAH_RPC", origin)
	}
	request.Services = lookup.Services{
		Sourcify:     cmp.Or(os.Getenv("MYNAH_SOURCIFY"), lookup.Sourcify),
		Etherscan:    cmp.Or(os.Getenv("MYNAH_ETHERSCAN"), lookup.Etherscan),
		EtherscanKey: strings.TrimSpace(os.Getenv("ETHERSCAN_API_KEY")),
		Transport:    c.app.network.Web(),
	}
	c.app.learnURLs(request.Services.Sourcify + " " + request.Services.Etherscan)
	c.app.secrets.LearnURL("?apikey=" + request.Services.EtherscanKey)

	created, err := scaffold.Create(cmd.Context(), request)
	if err != nil {
		return err
	}

	dir := c.nest.dir
	result := map[string]any{
		"dir":         dir,
		"chain_id":    created.Chain.ID,
		"start_block": created.StartBlock,
		"tables":      schemaOf(created.Nest),
	}
	return c.app.print(result, "created %s with %d tables, on %s from block %d\nnext: mynah schema --dir %s, then mynah backfill --dir %s\n",
		filepath.Join(dir, "nest.toml"), len(created.Nest.Tables), created.Chain.Name, created.StartBlock, dir, dir)
}
