package reports

import "strings"

// Known returns the status, or Unclear for one that this package does not define.
func (s Status) Known() Status {
	if s == Pass || s == Fail {
		return s
	}
	return Unclear
}

// Label is the status in capitals.
func (s Status) Label() string { return strings.ToUpper(string(s.Known())) }

// Verdict is the worst of the report's status and its checks', which can differ
// in a report that was read from a file or filled in without Add.
func (r *Report) Verdict() Status {
	verdict := r.Status.Known()
	for _, c := range r.Checks {
		if status := c.Status.Known(); status != Pass && verdict != Fail {
			verdict = status
		}
	}
	return verdict
}

// Count returns how many checks have the status.
func (r *Report) Count(status Status) int {
	count := 0
	for _, c := range r.Checks {
		if c.Status.Known() == status {
			count++
		}
	}
	return count
}

// DetailLines returns the details as printable lines.
func (c Check) DetailLines() []string {
	var lines []string
	for _, detail := range c.Details {
		lines = append(lines, PrintableLines(detail)...)
	}
	return lines
}
