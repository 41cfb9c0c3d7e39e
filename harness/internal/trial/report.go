package trial

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/harness/internal/trial/scenario"
	"github.com/mynah-indexer/mynah/reports"
)

// Report turns results into a score card and verdicts.
func (t *Trial) Report(results []Result) *reports.Report {
	r := reports.New("trial of " + t.Config.Program.Name)
	t.Ground.describe(r)
	r.Note("seed", "%d", t.Seed)

	var judged []Result
	for _, result := range results {
		switch {
		case result.Status == Exempt:
			r.Note("does not apply", "%s: %s", result.Scenario, result.Summary)
		case t.judges(result):
			judged = append(judged, result)
		}
	}
	for _, result := range judged {
		r.Add(reports.Check{Name: result.Scenario, Status: result.Status, Summary: result.Summary, Details: result.Details, Data: result.figures()})
	}
	if len(judged) == 0 {
		r.Add(reports.Check{Name: "trial", Status: reports.Unclear, Summary: "no scenario applied to the program"})
	}

	if limit := t.Config.Program.RSSLimit; limit > 0 {
		r.Add(t.judgeMemory(results, limit))
	}

	r.Tables = append(r.Tables, t.scoreCard(results))
	r.Tables = append(r.Tables, t.unjudged(results)...)
	r.Tables = append(r.Tables, measurements(results)...)
	return r
}

// figures is the result without the words that its check has already.
func (r Result) figures() Result {
	r.Details = nil
	return r
}

// judges reports whether a result counts towards the verdict. No single endpoint can be trusted to
// reveal every silent fault, so those count only if they were asked for by name.
func (t *Trial) judges(result Result) bool {
	return result.Group != scenario.Silent || t.Config.JudgeSilent || len(t.only()) > 0
}

// judgeMemory holds the program's highest peak, in any scenario, against a limit.
func (t *Trial) judgeMemory(results []Result, limit uint64) reports.Check {
	highest := slices.MaxFunc(results, func(a, b Result) int { return int(a.PeakRSS) - int(b.PeakRSS) })

	name := fmt.Sprintf("peak RSS of %s and its child processes", t.Config.Program.Name)
	if highest.PeakRSS == 0 {
		return reports.Check{Name: name, Status: reports.Unclear, Summary: "it ended too soon to be measured"}
	}
	check := reports.AtMost(name, float64(highest.PeakRSS), float64(limit), reports.Bytes)
	check.Summary += ", in " + highest.Scenario
	return check
}

func (t *Trial) scoreCard(results []Result) reports.Table {
	card := reports.Table{Title: "Score card", Columns: []string{"group", "verdict", "passed", "not passed"}}
	for _, group := range scenario.Groups {
		members := slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return r.Group != group })
		card.Rows = append(card.Rows, append([]string{group}, t.score(members)...))
	}
	return card
}

// score returns the cells of one group's row.
func (t *Trial) score(results []Result) []string {
	if len(results) == 0 {
		return []string{"not run", "", ""}
	}

	tally := reports.New("")
	var notPassed []string
	for _, result := range results {
		if result.Status == Exempt {
			continue
		}
		tally.Add(reports.Check{Status: result.Status})
		if result.Status != reports.Pass {
			notPassed = append(notPassed, strings.TrimPrefix(result.Scenario, result.Group+"/"))
		}
	}

	verdict := tally.Verdict().Label()
	switch {
	case len(tally.Checks) == 0:
		return []string{"does not apply", "", ""}
	case !t.judges(results[0]):
		verdict = "scored only"
	}
	return []string{verdict, fmt.Sprintf("%d of %d", tally.Count(reports.Pass), len(tally.Checks)), strings.Join(notPassed, ", ")}
}

// unjudged returns a table of what went wrong in the scenarios that are only scored, if anything did.
func (t *Trial) unjudged(results []Result) []reports.Table {
	table := reports.Table{Title: "Scored, but not judged", Columns: []string{"scenario", "what happened"}}
	for _, result := range results {
		if !t.judges(result) && result.Status != reports.Pass && result.Status != Exempt {
			table.Rows = append(table.Rows, []string{result.Scenario, result.Summary})
		}
	}
	if len(table.Rows) == 0 {
		return nil
	}
	return []reports.Table{table}
}

// measurements returns a table of the clean run's figures and the time from a block to its rows, if there are any.
func measurements(results []Result) []reports.Table {
	table := reports.Table{Title: "Measurements of the program", Columns: []string{"figure", "value"}}
	add := func(name, value string) { table.Rows = append(table.Rows, []string{name, value}) }

	if clean := results[0]; clean.Group == scenario.Clean && clean.Status == reports.Pass {
		add("clean run: rows", fmt.Sprint(clean.Rows))
		add("clean run: time from its start to the right rows", reports.Seconds.Format(clean.Took.Seconds()))
		add("clean run: peak RSS of its process tree", reports.Bytes.Format(float64(clean.PeakRSS)))
		add("clean run: calls", fmt.Sprint(clean.TotalCalls()))
		for _, method := range slices.Sorted(maps.Keys(clean.Calls)) {
			add("clean run: calls of "+method, fmt.Sprint(clean.Calls[method]))
		}
	}

	var latencies []time.Duration
	for _, result := range results {
		if result.Group == scenario.Reorgs && result.Latency > 0 {
			latencies = append(latencies, result.Latency)
		}
	}
	if len(latencies) > 0 {
		slices.Sort(latencies)
		median := reports.Seconds.Format(latencies[len(latencies)/2].Seconds())
		add("time from a block to its rows", fmt.Sprintf("%s (the median of %d, with the time to read the rows)", median, len(latencies)))
	}

	if len(table.Rows) == 0 {
		return nil
	}
	return []reports.Table{table}
}
