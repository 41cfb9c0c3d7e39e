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
	}
	if err != nil {
		return nil, err
	}

	latest := tape.Latest()
	r.Synthetic = latest != nil && latest.ChainID == nest.SyntheticChainID
	r.Note("tape", "%s (%s)", path, tape.Hash())
	r.Add(reports.Judge("records", fmt.Sprintf("%d records match their hashes and their chain", tape.Len()), nil))
	r.Add(checkEnd(tape))
	return r, nil
}

// checkEnd passes a tape whose last recording ran to its end and succeeded.
func checkEnd(tape *tapes.Tape) reports.Check {
	if !tape.Finished() {
		_, torn := tape.Size()
		return unclear("end", fmt.Sprintf("the tape is unfinished: it stops %d bytes after record %d; run the recording command again to resume it", torn, tape.Len()))
	}
	if latest := tape.Latest(); latest != nil && !latest.Succeeded() {
		return unclear("end", tape.Coverage())
	}
	return reports.Judge("end", tape.Coverage(), nil)
}
