package cli

import (
	"context"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/publish"
	"github.com/mynah-indexer/mynah/harness/internal/splice"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
)

func isWebURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

type tapePublishCommand struct {
	app *app
}

func newTapePublishCommand(a *app) *cobra.Command {
	c := &tapePublishCommand{app: a}
	return &cobra.Command{
		Use:     "publish TAPE DESTINATION",
		Short:   "Check a tape, and store it under its IPFS content identifier (CID)",
		Long:    `The CID is the one that "ipfs add" gives. The destination is a folder, the RPC address of an IPFS node, or an s3:// store.`,
		Example: "  mynah tape publish run.tape public\n  mynah tape publish run.tape http://127.0.0.1:5001",
		Args:    cobra.ExactArgs(2),
		RunE:    c.run,
	}
}

func (c *tapePublishCommand) run(cmd *cobra.Command, args []string) error {
	location := args[1]
	destination := publish.Folder(location)
	switch {
	case isWebURL(location):
		destination = publish.Node(location, c.app.network.Web())
	case strings.Contains(location, "://"):
		s, err := store.Open(location)
		if err != nil {
			return err
		}
		destination = s.Publish
	}

	published, err := publish.Tape(cmd.Context(), args[0], destination)
	if err != nil {
		return err
	}
	return c.app.print(published, "cid  %s\nhash %s\nat   %s\n", published.CID, published.Hash, published.Path)
}

type tapeFetchCommand struct {
	app       *app
	endpoints endpointFlags
	request   publish.Request
}

func newTapeFetchCommand(a *app) *cobra.Command {
	c := &tapeFetchCommand{app: a, request: publish.Request{MaxBytes: 16 << 30}}
	cmd := &cobra.Command{
		Use:   "fetch CID|URL|STORE NEW",
		Short: "Download a published tape, and verify it",
		Long: `Name the tape by its CID, or by a URL together with --hash. It is kept as NEW only if it is the right one.
If you name an s3:// store, the tapes that its workers recorded are joined into one.`,
		Example: `  mynah tape fetch "$CID" published.tape --ipfs http://127.0.0.1:8080
  mynah tape fetch https://example.org/run.tape published.tape --hash "$HASH"`,
		Args: cobra.ExactArgs(2),
		RunE: c.run,
	}

	c.endpoints.addIPFS(cmd)
	cmd.Flags().StringVar(&c.request.Hash, "hash", "", "the tape's hash, as publish prints it, or its file's SHA-256")
	cmd.Flags().Var((*size)(&c.request.MaxBytes), "max-size", "refuse a larger tape")
	return cmd
}

func (c *tapeFetchCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	source, target := args[0], args[1]
	if _, err := os.Stat(target); err == nil {
		return usagef("%s already exists; name a new tape", target)
	}

	if store.IsURL(source) && !strings.Contains(source, "/ipfs/") {
		joined, err := splice.JoinStore(ctx, source, target, c.app.log)
		if err != nil {
			return err
		}
		return c.app.printNewTape(joined)
	}

	if err := c.locate(ctx, source); err != nil {
		return err
	}
	c.request.Transport = c.app.network.Web()
	hash, err := publish.Fetch(ctx, c.request, target)
	if err != nil {
		return err
	}
	return c.app.print(map[string]string{"path": target, "hash": hash}, "%s is verified\nhash %s\n", target, hash)
}

// locate adds to the request where the tape may be, and its CID if the source names one.
func (c *tapeFetchCommand) locate(ctx context.Context, source string) error {
	switch {
	case isWebURL(source):
		c.request.URLs = []string{source}
	case store.IsURL(source):
		s, err := store.Open(source)
		if err != nil {
			return err
		}
		link, err := s.Link(ctx)
		if err != nil {
			return err
		}
		c.request.URLs = []string{link}
		source = path.Base(s.String())
	}

	name, isCID := ipfs.ParseName(source)
	if !isCID {
		if c.request.URLs == nil || c.request.Hash == "" {
			return usagef("give a CID, or a URL with --hash")
		}
		return nil
	}

	c.request.Name = &name
	for _, gateway := range c.endpoints.gatewayURLs(c.app) {
		c.request.URLs = append(c.request.URLs, name.URLAt(gateway, ""))
	}
	if c.request.URLs == nil {
		return usagef("name a gateway with --ipfs URL or MYNAH_IPFS")
	}
	return nil
}
