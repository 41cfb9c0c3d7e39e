package trial

import (
	"fmt"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/trial/scenario"
	"github.com/mynah-indexer/mynah/reports"
)

// Exempt is the status of a scenario whose fault needs a kind of request that the program never
// makes. It is neither a pass nor a failure.
const Exempt reports.Status = "exempt"

// Result is the outcome of one scenario.
type Result struct {
	Group    string         `json:"group"`
	Scenario string         `json:"scenario"`
	Status   reports.Status `json:"status"`
	Summary  string         `json:"summary"`
	// Details has the faults, the first wrong rows and the program's last words, unless the scenario passed.
	Details []string `json:"details,omitempty"`

	Faults   []scenario.Event `json:"faults,omitempty"`
	Requests int              `json:"requests"`
	Calls    map[string]int   `json:"calls,omitempty"`
	Rows     int              `json:"rows"`
	PeakRSS  uint64           `json:"peak_rss_bytes"`
	// Took is the time from the program's start until its rows were right.
	Took time.Duration `json:"took_ns,omitempty"`
	// Latency is the time from the last block's appearance until the rows were right, where the head moves.
	Latency time.Duration `json:"latency_ns,omitempty"`
}

// TotalCalls is the number of calls of all methods.
func (r Result) TotalCalls() int {
	total := 0
	for _, calls := range r.Calls {
		total += calls
	}
	return total
}

// judge fills in the result of a scenario that has been played.
func (r *Result) judge(s *session, plan scenario.Plan, end ending) {
	record := s.director.Record()
	r.Faults = record.Events
	r.Requests = record.Requests
	r.Calls = record.Calls
	r.Rows = end.rows.compared
	r.PeakRSS = s.runner.Usage().PeakRSS

	switch {
	case end.trouble != "" || !end.rows.right():
		r.Status = reports.Fail
		r.explainFailure(s, record, end)
	case record.Requests == 0:
		r.Status = reports.Unclear
		r.Summary = "the rows are right, but the program sent no request; it must read from $MYNAH_RPC, and start from nothing in each scenario"
	case len(record.Unfired) > 0 && plan.Exemption != "":
		r.Status = Exempt
		r.Summary = plan.Exemption
	case len(record.Unfired) > 0:
		r.Status = reports.Unclear
		r.Summary = "the rows are right, but the program never met " + record.Unfired[0]
	default:
		r.Status = reports.Pass
		r.Summary = describePass(record, end)
		r.Took = end.took
		r.Latency = end.latency
	}
}

func describePass(record scenario.Record, end ending) string {
	summary := fmt.Sprintf("%d rows are right", end.rows.compared)
	switch n := len(record.Events); {
	case n == 1:
		summary += " after " + record.Events[0].Fault
	case n > 1:
		summary += fmt.Sprintf(" after %d faults", n)
	}

	if record.Sidestepped {
		summary += "; it had not read the orphans' logs"
	}
	if end.crashes > 0 {
		summary += fmt.Sprintf("; restarts after a crash: %d", end.crashes)
	}
	return summary
}

func (r *Result) explainFailure(s *session, record scenario.Record, end ending) {
	problems := end.rows.problems
	if end.trouble != "" {
		problems = append([]string{end.trouble}, problems...)
	}
	r.Summary = strings.Join(problems, "; ")

	for _, event := range record.Events {
		r.detailf("fault: %s, at request %d: %s", event.Fault, event.Request, event.Call)
	}
	switch {
	case record.Requests == 0:
		r.detailf("it sent no request to $MYNAH_RPC")
	case end.trouble != "":
		r.detailf("last request: %s, with the head at block %d", record.LastCall, record.Head)
	}

	r.Details = append(r.Details, end.rows.examples...)
	for _, line := range s.lastOutput() {
		r.detailf("output: %s", line)
	}
}

func (r *Result) detailf(format string, args ...any) {
	r.Details = append(r.Details, fmt.Sprintf(format, args...))
}
