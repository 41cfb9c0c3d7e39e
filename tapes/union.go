package tapes

import (
	"encoding/json"
	"maps"
	"slices"
)

// Logs passes on every log that the facts hold for the blocks from to to,
// whatever filter brought it, a block at a time and in order. Where facts
// overlap, the later one speaks for the logs that its filter matches.
func (t *Tape) Logs(from, to uint64, take func(block uint64, logs []json.RawMessage) error) error {
	ahead, err := t.logSources(from, to, func(selection) bool { return true })
	var active []logSource
	held := lease{tape: t}
	defer held.release()
	for block := from; err == nil && block <= to && len(ahead)+len(active) > 0; {
		var end uint64
		ahead, active, end = advance(ahead, active, block, to)
		for _, s := range active {
			end = min(end, s.Last)
		}
		blocks := map[uint64][]json.RawMessage{}
		for i, source := range active {
			if slices.ContainsFunc(active[:i], func(later logSource) bool { return later.contains(source.selection) }) {
				continue
			}
			body, bodyErr := held.logsBody(source)
			if bodyErr != nil {
				return bodyErr
			}
			for _, log := range between(body.split(source.Answer), block, end) {
				if text := body.data[log.start:log.end]; !slices.ContainsFunc(active[:i], func(later logSource) bool { return later.matches(text) }) {
					blocks[log.block] = append(blocks[log.block], text)
				}
			}
		}
		for _, number := range slices.Sorted(maps.Keys(blocks)) {
			if err == nil {
				err = take(number, blocks[number])
			}
		}
		held.release()
		block = end + 1
	}
	return err
}
