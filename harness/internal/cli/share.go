package cli

import (
	"context"
	"os"
	"path"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/publish"
	"github.com/mynah-indexer/mynah/harness/internal/store"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
)

func isWebURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://")
}

func (a *app) tapePublishCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "publish TAPE DESTINATION",
		Short:   "Write a tape under the CID that `ipfs add` gives it",
		Long:    "Check a tape and write it under its CID. The destination is a folder, an IPFS node's RPC address, or an s3:// store.",
		Example: "  mynah tape publish run.tape public\n  mynah tape publish run.tape http://127.0.0.1:5001",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			to := publish.Folder(args[1])
			if isWebURL(args[1]) {
				to = publish.Node(args[1])
			} else if strings.Contains(args[1], "://") {
				s, err := store.Open(args[1])
				if err != nil {
					return err
				}
				to = s.Publish
			}
			p, err := publish.Tape(cmd.Context(), args[0], to)
			if err != nil {
				return err
			}
			return a.print(p, "cid  %s\nhash %s\nat   %s\n", p.CID, p.Hash, p.Path)
		},
	}
}

func (a *app) tapeFetchCommand() *cobra.Command {
	o := a.options()
	r := publish.Request{MaxBytes: 16 << 30}
	cmd := &cobra.Command{
		Use:   "fetch CID|URL|STORE NEW",
		Short: "Bring a published tape, and verify it on arrival",
		Long:  "Bring a tape by its CID, or by a URL and its hash. Given an s3:// store, join the tapes of its spans into one.",
		Example: `  mynah tape fetch "$CID" published.tape --ipfs http://127.0.0.1:8080
  mynah tape fetch https://example.org/run.tape published.tape --hash "$HASH"`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := os.Stat(args[1]); err == nil {
				return usagef("%s already exists; name a new tape", args[1])
			} else if store.IsURL(args[0]) && !strings.Contains(args[0], "/ipfs/") {
				result, proven, err := o.joinTapes(cmd.Context(), args[0], args[1])
				return o.printTape(result, args[1], proven, err)
			} else if err := o.locate(cmd.Context(), args[0], &r); err != nil {
				return err
			}
			hash, err := publish.Fetch(cmd.Context(), r, args[1])
			if err != nil {
				return err
			}
			return a.print(map[string]string{"path": args[1], "hash": hash}, "%s is verified\nhash %s\n", args[1], hash)
		},
	}
	o.ipfsFlag(cmd)
	cmd.Flags().StringVar(&r.Hash, "hash", "", "the tape's hash, as publish prints it, or its file's SHA-256")
	cmd.Flags().Var((*size)(&r.MaxBytes), "max-size", "refuse a larger tape")
	return cmd
}

// locate fills in where a published tape may be, and its CID if the source names one.
func (o *options) locate(ctx context.Context, source string, r *publish.Request) error {
	if isWebURL(source) {
		r.URLs = []string{source}
	} else if store.IsURL(source) {
		s, err := store.Open(source)
		if err != nil {
			return err
		}
		link, err := s.Link(ctx)
		if r.URLs, source = []string{link}, path.Base(s.String()); err != nil {
			return err
		}
	}
	name, isCID := ipfs.ParseName(source)
	if isCID {
		r.Name = &name
		for _, gateway := range o.endpoints(o.settings.Gateways, "MYNAH_IPFS", nil) {
			r.URLs = append(r.URLs, name.URLAt(gateway, ""))
		}
	}
	if !isCID && (r.URLs == nil || r.Hash == "") {
		return usagef("give a CID, or a URL with --hash")
	} else if r.URLs == nil {
		return usagef("name a gateway with --ipfs URL or MYNAH_IPFS")
	}
	return nil
}
