package demo

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/mynah-indexer/mynah/harness/sim/forge"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/audit"
)

func (d *demo) audit(ctx context.Context) error {
	r, err := d.auditTape(ctx, d.tapePath)
	if err != nil {
		return err
	}

	summary := fmt.Sprintf("every column is proven from the hash of block %d, %s", d.replay.Tape.Range().To, d.trusted)
	d.report.Add(reports.Judge("audit", summary, problems(r)))
	return nil
}

func (d *demo) catchForgery(ctx context.Context) error {
	path := filepath.Join(d.options.Dir, forgedTapeName)
	forged, err := tapes.Append(path)
	if err != nil {
		return err
	}
	changed, err := forge.Tape(ctx, d.replay.Tape, forged, forge.Objects(changeOneAmount, "eth_getLogs"))
	if err := errors.Join(err, forged.Close()); err != nil {
		return err
	}
	if !changed {
		return errors.New("the demo's forgery changed no row, so there is nothing for the audit to catch")
	}

	r, err := d.auditTape(ctx, path)
	if err != nil {
		return err
	}

	check := reports.Check{Name: "forgery", Status: reports.Fail, Summary: "the audit let it pass"}
	if r.Status == reports.Fail {
		check.Status = reports.Pass
		check.Summary = "caught: " + problems(r)[0]
	}
	d.report.Add(check)
	return nil
}

// changeOneAmount changes the amount of the first log of block 300, which is a transfer.
// Several answers may hold that log, and a replay uses the latest, so all must be changed.
func changeOneAmount(log forge.Object) []forge.Object {
	if isNumber(log["blockNumber"], 300) && isNumber(log["logIndex"], 0) {
		log["data"] = fmt.Sprintf("0x%064x", 1_000_000)
	}
	return []forge.Object{log}
}

// isNumber compares by value, because the demo's provider pads some numbers with zeros.
func isNumber(field any, want uint64) bool {
	got, err := strconv.ParseUint(fmt.Sprint(field), 0, 64)
	return err == nil && got == want
}

func (d *demo) auditTape(ctx context.Context, path string) (*reports.Report, error) {
	options := audit.Options{Trust: &d.trusted, Scratch: filepath.Join(d.scratch, filepath.Base(path))}
	result, err := audit.File(ctx, path, options)
	return result.Report, err
}

// problems lists what a report did not pass.
func problems(r *reports.Report) []string {
	var all []string
	for _, check := range r.Checks {
		if check.Status != reports.Pass {
			all = append(all, check.Summary)
		}
	}
	return all
}
