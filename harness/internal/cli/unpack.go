package cli

import (
	"errors"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/verify/audit"
)

type tapeUnpackCommand struct {
	app *app
}

func newTapeUnpackCommand(a *app) *cobra.Command {
	c := &tapeUnpackCommand{app: a}
	return &cobra.Command{
		Use:   "unpack TAPE FOLDER",
		Short: "Write out the nest that a tape carries",
		Long: `It writes the nest's files into the folder, so that you can read them, and run its views on a replay.
It overwrites no file, and leaves out the nest's endpoints and its parity.toml, which could name a program to run.`,
		Example: "  mynah tape unpack published.tape theirs",
		Args:    cobra.ExactArgs(2),
		RunE:    c.run,
	}
}

// unpacked is the result of tape unpack.
type unpacked struct {
	Folder string   `json:"folder"`
	Files  []string `json:"files"`
}

func (c *tapeUnpackCommand) run(_ *cobra.Command, args []string) error {
	tape, err := openTape(args[0])
	if err != nil {
		return err
	}
	defer tape.Close()

	folder := args[1]
	files, err := audit.Unpack(tape, folder)
	if errors.Is(err, nest.ErrExists) {
		return usagef("%v; name another folder", err)
	}
	if err != nil {
		return err
	}

	result := unpacked{Folder: folder, Files: slices.Sorted(maps.Keys(files))}
	list := ""
	for _, name := range result.Files {
		list += "  " + reports.Printable(name) + "\n"
	}
	return c.app.print(result, "wrote %d files to %s:\n%s", len(files), folder, list)
}
