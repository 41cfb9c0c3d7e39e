package tapes

import (
	"bytes"
	"cmp"
	"slices"
	"sort"
)

// logSource is a fact that can serve logs, with the logs that it is complete for.
type logSource struct {
	fact
	selection
	// parts, if set, is the receipts of a block that were fetched one by one.
	parts []*fact
}

// stretch is a run of blocks served by the same facts, the latest first.
type stretch struct {
	from, to uint64
	sources  []logSource
}

// logPlan is how far the facts cover a filter.
type logPlan struct {
	stretches []stretch
	// lacking is what no fact covers in the first blocks past the stretches.
	lacking []logFilter
	// boundary, if set, ends a shorter range that may be covered.
	boundary *uint64
}

// logAnswers lists the believed, or else the rejected, answers that hold useful logs of some blocks.
func (t *Tape) logAnswers(from, to uint64, rejected bool, useful func(selection) bool) (sources []logSource, err error) {
	for _, record := range t.overlapping(&t.index.logs, from, to, rejected) {
		e, err := t.cachedEntry(record)
		if err != nil {
			return nil, err
		}
		for i := range e.Exchange.Answers {
			a := &e.Exchange.Answers[i]
			recorded, isLogs := e.filters[a.Call]
			if (isLogs || a.Kind == Receipts) && a.Pinned && a.First <= to && a.Last >= from && useful(recorded.selection) {
				sources = append(sources, logSource{fact: fact{a, e}, selection: recorded.selection})
			}
		}
	}
	return sources, nil
}

func (t *Tape) logSources(from, to uint64, useful func(selection) bool) ([]logSource, error) {
	sources, err := t.logAnswers(from, to, false, useful)
	if err != nil {
		return nil, err
	}
	assembled, err := t.assembleReceipts(from, to, useful)
	sources = append(slices.DeleteFunc(sources, func(s logSource) bool { return t.orphaned(s.Answer) }), assembled...)
	slices.SortStableFunc(sources, func(a, b logSource) int { return cmp.Compare(a.First, b.First) })
	return sources, err
}

// advance moves a sweep to a block. It returns the facts that start later, those
// that hold the block, latest first, and the last block before another starts.
func advance(ahead, active []logSource, block, to uint64) (_, _ []logSource, end uint64) {
	for ; len(ahead) > 0 && ahead[0].First <= block; ahead = ahead[1:] {
		active = append(active, ahead[0])
	}
	active = slices.DeleteFunc(active, func(s logSource) bool { return s.Last < block })
	slices.SortStableFunc(active, func(a, b logSource) int { return b.entry.Number - a.entry.Number })
	if len(ahead) > 0 {
		to = ahead[0].First - 1
	}
	return ahead, active, to
}

func (t *Tape) planLogs(f logFilter) (plan logPlan, err error) {
	ahead, err := t.logSources(f.from, f.to, func(recorded selection) bool {
		_, shares := f.subtract(recorded)
		return shares
	})
	var active []logSource
	for block := f.from; block <= f.to && err == nil; {
		s := stretch{from: block}
		ahead, active, s.to = advance(ahead, active, block, f.to)
		if lacking := s.choose(f.selection, active); len(lacking) > 0 {
			for _, part := range lacking {
				plan.lacking = append(plan.lacking, logFilter{selection: part, from: s.from, to: s.to})
			}
			// Where the first block lacks only some addresses, they may be children
			// that a request ending with the recorded one would not list yet.
			if block > f.from {
				plan.boundary = new(block - 1)
			} else if s.to < f.to && len(s.sources) > 0 {
				plan.boundary = &s.to
			}
			break
		}
		plan.stretches, block = append(plan.stretches, s), s.to+1
	}
	return plan, err
}

// choose takes facts until they cover what is wanted, and returns what they do not.
func (s *stretch) choose(wanted selection, active []logSource) (lacking []selection) {
	lacking = []selection{wanted}
	for _, source := range active {
		var rest []selection
		used := false
		for _, part := range lacking {
			if left, ok := part.subtract(source.selection); ok {
				rest, used = append(rest, left...), true
			} else {
				rest = append(rest, part)
			}
		}
		if lacking = rest; used {
			s.sources, s.to = append(s.sources, source), min(s.to, source.Last)
		}
	}
	return lacking
}

// storedLog is where a log lies in a body.
type storedLog struct {
	block      uint64
	start, end int32
}

// split finds the logs of an answer, in the order of their blocks.
func (b *cachedBody) split(a *Answer) []storedLog {
	b.mu.Lock()
	defer b.mu.Unlock()
	logs, done := b.logs[a.Call]
	if done {
		return logs
	}
	logs = make([]storedLog, 0, (a.End-a.Start)/512)
	add := func(start int, array []byte) {
		numberedLogs(array, func(offset int, log []byte, block uint64) {
			// A log without a number stays in, for the client to find fault with.
			logs = append(logs, storedLog{min(max(block, a.First), a.Last), int32(start + offset), int32(start + offset + len(log))})
		})
	}
	if a.Kind == Logs {
		add(a.Start, b.data[a.Start:a.End])
	} else {
		for offset, receipt := range elements(b.data[a.Start:]) {
			inner, array := member(receipt, "logs")
			add(a.Start+offset+inner, array)
		}
	}
	slices.SortStableFunc(logs, func(x, y storedLog) int { return cmp.Compare(x.block, y.block) })
	b.logs[a.Call] = logs
	return logs
}

func between(logs []storedLog, from, to uint64) []storedLog {
	logs = logs[sort.Search(len(logs), func(i int) bool { return logs[i].block >= from }):]
	return logs[:sort.Search(len(logs), func(i int) bool { return logs[i].block > to })]
}

// serve returns the wanted logs of a stretch, as runs of JSON to be joined by commas.
func (l *lease) serve(s stretch, wanted selection) (runs [][]byte, err error) {
	for i, source := range s.sources {
		body, err := l.logsBody(source)
		if err != nil {
			return nil, err
		}
		takeAll := len(s.sources) == 1 && wanted.contains(source.selection)
		if takeAll && source.Kind == Logs && s.from <= source.First && source.Last <= s.to {
			if all := bytes.TrimSpace(body.data[source.Start+1 : max(source.Start+1, source.End-1)]); len(all) > 0 {
				runs = append(runs, all)
			}
			continue
		}
		logs := between(body.split(source.Answer), s.from, s.to)
		for n, log := range logs {
			text := body.data[log.start:log.end]
			switch {
			case takeAll && n > 0 && logs[n-1].end+1 == log.start:
				runs[len(runs)-1] = runs[len(runs)-1][:len(runs[len(runs)-1])+1+len(text)]
			case takeAll, wanted.matches(text) && source.matches(text) &&
				!slices.ContainsFunc(s.sources[:i], func(later logSource) bool { return later.matches(text) }):
				runs = append(runs, text)
			}
		}
	}
	if len(s.sources) > 1 {
		sortLogs(runs)
	}
	return runs, nil
}

// sortLogs restores a node's order to logs gathered from several answers.
func sortLogs(logs [][]byte) {
	type keyed struct {
		key  [3]uint64
		text []byte
	}
	list := make([]keyed, len(logs))
	for i, text := range logs {
		list[i].text = text
		for n, name := range []string{"blockNumber", "transactionIndex", "logIndex"} {
			list[i].key[n], _ = numberAt(text, name)
		}
	}
	slices.SortStableFunc(list, func(a, b keyed) int { return slices.Compare(a.key[:], b.key[:]) })
	for i := range list {
		logs[i] = list[i].text
	}
}
