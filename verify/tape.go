package verify

import (
	"errors"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
)

// Tape checks every byte of the tape at path.
func Tape(path string) (*reports.Report, error) {
	r := reports.New("tape verify")
	tape, err := tapes.Open(path)
	if err == nil {
		defer tape.Close()
		err = tape.Verify()
	}
	if errors.Is(err, tapes.ErrDamaged) {
		r.Add(reports.Judge("records", "", []string{err.Error()}))
		return r, nil
	} else if err != nil {
		return nil, err
	}
	r.Note("tape", "%s (%s)", path, tape.Hash())
	r.Add(reports.Judge("records", fmt.Sprintf("%d records match their hashes and their chain", tape.Len()), nil))
	end := reports.Check{Name: "end", Status: reports.Pass, Summary: tape.Coverage()}
	latest := tape.Latest()
	if _, torn := tape.Size(); !tape.Finished() {
		end.Status = reports.Unclear
		end.Summary = fmt.Sprintf("the tape is unfinished: it stops %d bytes after record %d; run the recording command again to resume it", torn, tape.Len())
	} else if latest != nil && !latest.Succeeded() {
		end.Status = reports.Unclear
	}
	r.Synthetic = latest != nil && latest.ChainID == nest.SyntheticChainID
	r.Add(end)
	return r, nil
}
