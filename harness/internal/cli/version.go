package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/harness/internal/build"
	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
)

type versionCommand struct {
	app *app
}

func newVersionCommand(a *app) *cobra.Command {
	c := &versionCommand{app: a}
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the commit of this build, and the versions of the formats that it writes",
		Example: "  mynah version",
		Args:    cobra.NoArgs,
		RunE:    c.run,
	}
}

func (c *versionCommand) run(*cobra.Command, []string) error {
	result := map[string]any{
		"commit":         build.Version(),
		"go":             runtime.Version(),
		"tape_format":    tapes.Format,
		"dataset_format": segment.Format,
		"hot_format":     hot.Format,
		"decoding":       nest.DecodingVersion,
	}
	return c.app.print(result, "mynah %s, built with %s\ntape format %d, dataset format %d, hot store format %d, decoding rules %d\n",
		build.Version(), runtime.Version(), tapes.Format, segment.Format, hot.Format, nest.DecodingVersion)
}
