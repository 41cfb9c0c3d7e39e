package doctor

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common/hexutil"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/reports"
)

// The endpoints are compared on the logs of the last comparedBlocks final blocks,
// in requests so narrow that every provider takes them.
const (
	comparedBlocks = 100
	comparedAtOnce = 10
)

// compare asks each endpoint the same questions about final blocks, and names those in the minority.
func compare(endpoints []*endpoint) []reports.Check {
	last := endpoints[0].settled()
	for _, e := range endpoints {
		last = min(last, e.settled())
	}

	checks := []reports.Check{vote(endpoints, fmt.Sprint("the hash of block ", last), func(e *endpoint) (string, error) {
		h, err := e.header(last)
		return strings.ToLower(h.Hash), err
	})}
	return slices.Concat(checks, compareRecentLogs(endpoints, last), compareOldestLog(endpoints), compareCalls(endpoints, last))
}

func digest(logs []logEntry) string {
	keys := keysOf(logs)
	return fmt.Sprintf("%d logs that hash to %.4x", len(keys), sha256.Sum256([]byte(strings.Join(keys, "\n"))))
}

func compareRecentLogs(endpoints []*endpoint, last uint64) []reports.Check {
	first := last + 1 - min(last+1, comparedBlocks)
	if len(endpoints[0].nestFilters(first, last)) == 0 {
		return nil
	}

	question := fmt.Sprintf("the logs of blocks %d to %d", first, last)
	return []reports.Check{vote(endpoints, question, func(e *endpoint) (string, error) {
		var all []logEntry
		for from := first; from <= last; from += comparedAtOnce {
			logs, _, err := e.nestLogs(from, min(from+comparedAtOnce-1, last))
			if err != nil {
				return "", err
			}
			all = append(all, logs...)
		}
		return digest(all), nil
	})}
}

// compareOldestLog asks all for the oldest log that any has given. That finds a
// pruned node even if it has no blooms or receipts to give it away.
func compareOldestLog(endpoints []*endpoint) []reports.Check {
	withLogs := slices.DeleteFunc(slices.Clone(endpoints), func(e *endpoint) bool { return e.oldest == nil })
	if len(withLogs) < 2 {
		return nil
	}
	oldest := slices.MinFunc(withLogs, func(a, b *endpoint) int { return cmp.Compare(a.oldest.block(), b.oldest.block()) }).oldest

	return []reports.Check{vote(withLogs, fmt.Sprint("a log of block ", oldest.block()), func(e *endpoint) (string, error) {
		logs, err := e.logs(oldest.filter())
		return digest(logs), err
	})}
}

// compareCalls makes the latest of each contract call that the nest samples.
func compareCalls(endpoints []*endpoint, last uint64) (checks []reports.Check) {
	for _, sample := range endpoints[0].nest.Samples {
		for _, q := range decode.SampleQuestions(sample, last+1-min(last+1, sample.Every), last) {
			call := map[string]hexutil.Bytes{"to": q.To[:], "data": []byte(q.Data)}
			question := fmt.Sprintf("the call %s at block %d", sample.Table.Name, q.Block)

			checks = append(checks, vote(endpoints, question, func(e *endpoint) (string, error) {
				result, err := ask[string](e, "eth_call", call, quantity(q.Block))
				if err != nil && rpc.ClassOf(err) == rpc.Reverted {
					return "a revert", nil
				}
				return strings.ToLower(result), err
			}))
		}
	}
	return checks
}

// vote puts one question to all endpoints. It passes only if two or more answer, and all alike.
func vote(endpoints []*endpoint, question string, answer func(*endpoint) (string, error)) reports.Check {
	check := reports.Check{Name: question}
	voters := map[string][]string{}
	for _, e := range endpoints {
		said, err := answer(e)
		if err != nil {
			check.Details = append(check.Details, fmt.Sprintf("%s did not answer: %v", e.name, err))
			continue
		}
		voters[said] = append(voters[said], e.name)
	}

	// The commonest answer comes first.
	answers := slices.SortedFunc(maps.Keys(voters), func(a, b string) int {
		return cmp.Or(len(voters[b])-len(voters[a]), strings.Compare(a, b))
	})
	if len(endpoints)-len(check.Details) < 2 {
		check.Status = reports.Unclear
		check.Summary = "fewer than two endpoints answered"
		return check
	}
	if len(answers) == 1 {
		check.Status = reports.Pass
		check.Summary = fmt.Sprintf("%d endpoints agree on %.100s", len(voters[answers[0]]), answers[0])
		return check
	}

	check.Status = reports.Fail
	check.Summary = "the endpoints disagree, with no majority; another endpoint or a proof can decide"
	if len(voters[answers[0]]) > len(voters[answers[1]]) {
		var minority []string
		for _, said := range answers[1:] {
			minority = append(minority, voters[said]...)
		}
		check.Summary = "in the minority: " + strings.Join(minority, ", ")
	}

	for _, said := range answers {
		check.Details = append(check.Details, fmt.Sprintf("%s: %.100s", strings.Join(voters[said], ", "), said))
	}
	return check
}
