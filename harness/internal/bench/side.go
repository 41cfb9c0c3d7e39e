package bench

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/reports"
)

// Side is one half of a comparison, as a user names it. The zero value is the running binary.
type Side struct {
	// Build is a mynah binary or a git revision.
	Build string
	// Flags are added to this side's command line.
	Flags string
	// Dir, if set, is the folder of the nest that this side uses instead of the shared one.
	Dir string
	// Command, if set, is a shell command to time instead of mynah.
	Command string
}

func (s Side) String() string {
	if s.Command != "" {
		return s.Command
	}
	if s.Dir != "" {
		return "this binary, with another revision's nest"
	}
	return strings.TrimSpace(cmp.Or(s.Build, "this binary") + " " + s.Flags)
}

// job returns the shared job as this side runs it.
func (s Side) job(ctx context.Context, shared Job) (Job, error) {
	binary, err := Resolve(ctx, s.Build, shared.Scratch)
	if err != nil {
		return Job{}, err
	}

	job := shared
	job.Binary = binary
	job.Command = s.Command
	job.Args = slices.Concat(shared.Args, strings.Fields(s.Flags))
	if s.Dir != "" {
		job = job.with("--dir=" + s.Dir)
	}
	return job, nil
}

// RunSides finds or builds the two sides, and compares them on the shared job in a temporary folder.
func (c Comparison) RunSides(ctx context.Context, r *reports.Report, base, candidate Side, shared Job) error {
	var err error
	shared.Scratch, err = os.MkdirTemp("", "mynah-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(shared.Scratch)

	r.Note("base", "%s", base)
	c.Base, err = base.job(ctx, shared)
	if err != nil {
		return err
	}

	r.Note("candidate", "%s", candidate)
	c.Candidate, err = candidate.job(ctx, shared)
	if err != nil {
		return err
	}
	return c.Run(ctx, r)
}
