package tapes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sort"
)

// This file cuts the text of logs out of recorded bodies. It never encodes a log again.

// storedLog is where a log lies in a body.
type storedLog struct {
	block      uint64
	start, end int32
}

// split finds the logs of an answer, in the order of their blocks.
func (b *cachedBody) split(a *Answer) []storedLog {
	b.mu.Lock()
	defer b.mu.Unlock()
	if logs, done := b.logs[a.Call]; done {
		return logs
	}

	logs := make([]storedLog, 0, (a.End-a.Start)/512)
	add := func(start int, array []byte) {
		numberedLogs(array, func(offset int, log []byte, block uint64) {
			// A log whose number is missing or out of range stays in, for the client to find fault with.
			block = min(max(block, a.First), a.Last)
			logs = append(logs, storedLog{block: block, start: int32(start + offset), end: int32(start + offset + len(log))})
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

func (b *cachedBody) text(log storedLog) []byte { return b.data[log.start:log.end] }

func between(logs []storedLog, from, to uint64) []storedLog {
	start := sort.Search(len(logs), func(i int) bool { return logs[i].block >= from })
	end := sort.Search(len(logs), func(i int) bool { return logs[i].block > to })
	return logs[start:end]
}

// matchesAny reports whether one of the sources speaks for a log.
func matchesAny(sources []logSource, log []byte) bool {
	return slices.ContainsFunc(sources, func(s logSource) bool { return s.selection.matches(log) })
}

// serve returns the wanted logs of a stretch, as runs of JSON to be joined by commas.
func (l *lease) serve(s stretch, wanted selection) ([][]byte, error) {
	if len(s.sources) == 1 && wanted.contains(s.sources[0].selection) {
		return l.serveAll(s)
	}

	var logs [][]byte
	for i, source := range s.sources {
		body, err := l.logsBody(source)
		if err != nil {
			return nil, err
		}
		for _, log := range between(body.split(source.fact.Answer), s.from, s.to) {
			text := body.text(log)
			if wanted.matches(text) && source.selection.matches(text) && !matchesAny(s.sources[:i], text) {
				logs = append(logs, text)
			}
		}
	}

	if len(s.sources) > 1 {
		sortLogs(logs)
	}
	return logs, nil
}

// serveAll is serve for a stretch with one source, all of whose logs are wanted.
// That is the usual case, and it needs no look at any log's address or topics.
func (l *lease) serveAll(s stretch) ([][]byte, error) {
	source := s.sources[0]
	a := source.fact.Answer
	body, err := l.logsBody(source)
	if err != nil {
		return nil, err
	}

	// A whole answer need not be split at all.
	if a.Kind == Logs && s.from <= a.First && a.Last <= s.to {
		list := body.data[a.Start:a.End]
		if len(list) < len("[]") || isNull(list) {
			return nil, nil
		}
		inside := bytes.TrimSpace(list[1 : len(list)-1])
		if len(inside) == 0 {
			return nil, nil
		}
		body.served.Add(int64(len(inside)))
		return [][]byte{inside}, nil
	}

	// Logs that have only a comma between them make one run.
	var runs [][]byte
	logs := between(body.split(a), s.from, s.to)
	first := 0
	for i, log := range logs {
		if i+1 == len(logs) || logs[i+1].start != log.end+1 {
			run := body.data[logs[first].start:log.end]
			body.served.Add(int64(len(run)))
			runs = append(runs, run)
			first = i + 1
		}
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

// Logs passes on every log that the facts hold for the blocks from to to,
// whatever filter brought it, a block at a time and in order. Where facts
// overlap, the later one speaks for the logs that its filter matches.
func (t *Tape) Logs(from, to uint64, take func(block uint64, logs []json.RawMessage) error) error {
	sources, err := facts{tape: t}.newSweep(from, to, func(selection) bool { return true })
	if err != nil {
		return err
	}

	for block := from; block <= to && len(sources.ahead)+len(sources.active) > 0; {
		s := stretch{from: block, to: sources.moveTo(block, to)}
		s.sources = sources.active
		for _, source := range s.sources {
			s.to = min(s.to, source.last)
		}

		if err := t.passLogs(s, take); err != nil {
			return err
		}
		block = s.to + 1
	}
	return nil
}

func (t *Tape) passLogs(s stretch, take func(block uint64, logs []json.RawMessage) error) error {
	held := lease{tape: t}
	defer held.release()

	blocks := map[uint64][]json.RawMessage{}
	for i, source := range s.sources {
		later := s.sources[:i]
		if slices.ContainsFunc(later, func(other logSource) bool { return other.selection.contains(source.selection) }) {
			continue
		}

		body, err := held.logsBody(source)
		if err != nil {
			return err
		}
		for _, log := range between(body.split(source.fact.Answer), s.from, s.to) {
			if text := body.text(log); !matchesAny(later, text) {
				blocks[log.block] = append(blocks[log.block], text)
			}
		}
	}

	for _, number := range slices.Sorted(maps.Keys(blocks)) {
		if err := take(number, blocks[number]); err != nil {
			return err
		}
	}
	return nil
}
