package bench

import (
	"context"
	"os"

	"github.com/mynah-indexer/mynah/reports"
)

// QueryArgs returns the command line that runs a statement on the dataset in
// data. The nest is the one in dir, or else the tape's.
func QueryArgs(dir, data, tape, statement string) []string {
	// The leading space keeps a statement that starts with a comment from being read as a flag.
	return []string{"sql", "--format=csv", "--dir=" + dir, "--data=" + data, "--replay=" + tape, " " + statement}
}

// RunSelf is Run with the running binary, in a temporary folder.
func (b Series) RunSelf(ctx context.Context, r *reports.Report) ([]Sample, error) {
	var err error
	b.Binary, err = os.Executable()
	if err != nil {
		return nil, err
	}

	b.Scratch, err = os.MkdirTemp("", "mynah-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(b.Scratch)

	return b.Run(ctx, r)
}
