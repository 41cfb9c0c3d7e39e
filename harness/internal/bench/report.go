package bench

import (
	"github.com/mynah-indexer/mynah/harness/internal/build"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
)

// NewReport starts a report that says what is measured, and on which machine. The tape may be nil.
func NewReport(title string, tape *tapes.Tape) *reports.Report {
	r := reports.New(title)
	if tape != nil {
		r.Note("tape", "%s (%s)", tape.Name(), tape.Hash())
	}
	r.Note("build", "%s", build.Version())
	r.Note("machine", "%s", Machine())
	return r
}
