package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mynah-indexer/mynah/reports"
)

// findLosses looks for the ways in which an endpoint leaves logs out of an answer
// without saying so. Each test asks for a log that is known to be there.
func (e *endpoint) findLosses() reports.Check {
	name := "the logs of " + e.name
	probes := e.probeHistory()
	known := e.knownLogs(probes)
	if len(known) == 0 {
		if gaps := e.describeGaps(probes); len(gaps) > 0 {
			return reports.Judge(name, "", gaps)
		}
		return reports.Check{Name: name, Status: reports.Unclear, Summary: "no final log was found with which to test it"}
	}
	oldest := known[0]
	newest := known[len(known)-1]
	e.oldest = &oldest

	// The other tests would mistake a random loss for a limit.
	if finding := e.findRandomLosses(newest); finding != "" {
		return reports.Judge(name, "", []string{finding})
	}

	findings := e.describeGaps(probes)
	cutRange := cmp.Or(e.findCutRange(newest, true), e.findCutRange(oldest, false))

	// A list is looked at within a width that the endpoint answers whole.
	widest := uint64(widestTried)
	if cutRange != nil {
		widest = cutRange.width
	}
	silentCap, longest := e.findSilentCap(newest, widest)
	if silentCap > 0 {
		findings = append(findings, fmt.Sprintf("it gives at most %d logs, and it cuts lists short without saying so", silentCap))
	}

	// A known log also goes missing from a wide range if the cap cuts it off.
	if cutRange != nil && (silentCap == 0 || cutRange.length < silentCap) {
		findings = append(findings, cutRange.String())
	}

	summary := fmt.Sprintf("none was lost: it has those of block %d, answers alike %d times, and does not cut lists of up to %d", oldest.block(), repeats, longest)
	check := reports.Judge(name, summary, findings)
	if len(findings) == 0 && len(probes[0].logs) == 0 {
		check.Details = []string{fmt.Sprintf("No log was found near block %d, so the history before block %d was not tested.", probes[0].block, oldest.block())}

		// Many transactions and no log is how a pruned node looks that has no blooms or receipts.
		if len(probes) > 1 && probes[0].active && probes[1].active {
			check.Status = reports.Unclear
			check.Summary = fmt.Sprintf("it may be pruned: it gave no log before block %d, and no bloom or receipt says whether there are any", oldest.block())
		}
	}
	return check
}

// knownLogs returns a log of each block that has given one, oldest first.
func (e *endpoint) knownLogs(probes []probe) (known []logEntry) {
	for _, p := range probes {
		// The log with the most topics is likely to have the fewest others like it.
		if len(p.logs) > 0 {
			known = append(known, slices.MaxFunc(p.logs, func(a, b logEntry) int { return len(a.Topics) - len(b.Topics) }))
		}
	}
	if len(known) > 0 {
		return known
	}

	// The chain is quiet, or the endpoint gives no hint of where its logs are.
	first, last := e.history()
	largest(min(widestTried, last+1-first), func(width uint64) bool {
		if len(known) > 0 {
			return true
		}
		logs, _, err := e.nestLogs(last+1-width, last)
		known = logs
		return err == nil
	})
	slices.SortFunc(known, func(a, b logEntry) int { return cmp.Compare(a.BlockNumber, b.BlockNumber) })
	return known
}

// repeats is how often one question is asked. That finds an endpoint that spoils a tenth of its answers 99 times in 100.
const repeats = 48

// findRandomLosses asks for a known log again and again.
func (e *endpoint) findRandomLosses(known logEntry) string {
	most := 0
	var lengths []int
	for i := range repeats {
		// An address that has no logs makes each question a new one to a cache.
		f := known.filter()
		f.Addresses = append(f.Addresses, fmt.Sprintf("0x%032x%08x", 0xd0c7, i))

		if logs, err := e.logs(f); err == nil {
			length := len(keysOf(logs))
			lengths = append(lengths, length)
			most = max(most, length)
		}
	}

	short := 0
	for _, length := range lengths {
		if length < max(most, 1) {
			short++
		}
	}
	if short == 0 {
		return ""
	}
	return fmt.Sprintf("it leaves logs out at random: %d of %d answers for block %d lacked some", short, len(lengths), known.block())
}

// cutRange is an endpoint's habit of answering only a part of a range.
type cutRange struct {
	width      uint64
	keepsFirst bool
	// length is that of an answer that lacked the known log.
	length int
}

func (c *cutRange) String() string {
	end := "last"
	if c.keepsFirst {
		end = "first"
	}
	return fmt.Sprintf("it answers only about the %s %d blocks of a range, without saying so", end, c.width)
}

// findCutRange asks for ever wider ranges that have a known log at their end, or
// else at their beginning. It returns nil if the log is never missing.
func (e *endpoint) findCutRange(known logEntry, atEnd bool) *cutRange {
	first, last := e.history()
	block := known.block()
	room := last + 1 - block
	if atEnd {
		room = block + 1 - min(first, block)
	}

	var cut *cutRange
	tooLong := false
	width := largest(room, func(width uint64) bool {
		if tooLong {
			return false
		}
		f := known.filter().over(block, block+width-1)
		if atEnd {
			f = f.over(block+1-width, block)
		}
		logs, err := e.logs(f)
		if err != nil {
			return false
		}

		tooLong = len(logs) >= mostLogsTried
		if slices.Contains(keysOf(logs), known.key()) {
			return true
		}
		cut = &cutRange{keepsFirst: atEnd, length: len(logs)}
		return false
	})

	if cut != nil {
		cut.width = max(width, 1)
	}
	return cut
}

// findSilentCap asks for ever longer lists that end at a known log: of all logs, or
// if that is refused, of its contract's. It returns the length at which they are
// cut, or zero, and the length of the longest that it saw.
func (e *endpoint) findSilentCap(known logEntry, widest uint64) (silentCap, longest int) {
	last := known.block()
	widest = min(widest, last+1)

	var f filter
	if _, err := e.logs(f.over(last, last)); err != nil {
		f.Addresses = known.filter().Addresses
	}

	// The commonest cap is 10,000, so the lists grow until they are longer than that.
	const enough = 10_000
	var widestAnswer []logEntry
	for width := uint64(1); ; width = min(4*width, widest) {
		next := f.over(last+1-width, last)
		logs, err := e.logs(next)
		if err != nil {
			break
		}

		// A list that no longer grows may have met the cap.
		stalled := len(logs) == len(widestAnswer)
		if stalled && e.isCut(next, logs) {
			return len(logs), len(logs)
		}
		f = next
		widestAnswer = logs
		if width == widest || len(logs) > enough {
			break
		}
	}

	if e.isCut(f, widestAnswer) {
		silentCap = len(widestAnswer)
	}
	return silentCap, len(widestAnswer)
}

// isCut reports whether a range gives more logs in two parts than it gave whole.
func (e *endpoint) isCut(f filter, whole []logEntry) bool {
	if len(whole) == 0 || f.From == f.To {
		return false
	}

	// Each part gets half of the logs, wherever in the range those are.
	split := min(whole[len(whole)/2].block(), uint64(f.To)-1)
	older, olderErr := e.logs(f.over(uint64(f.From), split))
	newer, newerErr := e.logs(f.over(split+1, uint64(f.To)))
	if olderErr != nil || newerErr != nil {
		return false
	}
	return len(keysOf(slices.Concat(older, newer))) > len(keysOf(whole))
}
