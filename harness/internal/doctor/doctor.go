package doctor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/reports"
)

const (
	widestTried, mostLogsTried, largestBatchTried = 1_000_000, 20_000, 1000
	// comparedBlocks is how many final blocks' logs the endpoints are compared on, ten at a time.
	comparedBlocks = 100
)

// Options says what to examine.
type Options struct {
	Nest      *nest.Nest
	Settings  ingest.Settings
	Transport http.RoundTripper
	// Document is what gateways are asked for.
	Document ipfs.Name
	// Pause is the first wait after a throttle.
	Pause time.Duration
}

// Run measures each endpoint and gateway, and compares the endpoints.
func Run(ctx context.Context, o Options) (*reports.Report, error) {
	r, urls := reports.New("doctor"), slices.Concat(o.Settings.Endpoints, o.Settings.StateEndpoints)
	names, err := rpc.Origins(urls)
	if err != nil {
		return nil, err
	}
	r.Synthetic = o.Nest.ChainID == nest.SyntheticChainID
	var working []*endpoint
	for i, name := range names {
		e := &endpoint{Options: o, ctx: ctx, url: urls[i], name: fmt.Sprintf("endpoint %d (%s)", i+1, name)}
		if err := e.greet(); err != nil {
			r.Add(reports.Judge(e.name, "", []string{err.Error()}))
			continue
		}
		working = append(working, e)
		r.Add(reports.Judge(e.name, fmt.Sprintf("serves chain %d, up to block %d", o.Nest.ChainID, e.head), nil))
		r.Tables = append(r.Tables, reports.Table{Title: e.name, Columns: []string{"what", "found"}, Rows: slices.Concat(e.logLimits(), [][]string{
			{"batch limit", e.batchLimit()}, {"archive depth", e.archiveDepth()}, {"finalized tag", e.finality()}, {"eth_getBlockReceipts", e.receipts()},
		})})
	}
	if len(working) > 1 {
		r.Add(compare(working)...)
	}
	for i, gateway := range o.Settings.Gateways {
		r.Add(o.timeGateway(ctx, i, gateway))
	}
	return r, context.Cause(ctx)
}

func (e *endpoint) greet() error {
	chain, err := ask[quantity](e, "eth_chainId", "[]")
	if err != nil {
		return err
	} else if uint64(chain) != e.Nest.ChainID {
		return fmt.Errorf("it serves chain %d, but the nest's chain_id is %d", chain, e.Nest.ChainID)
	}
	head, err := ask[quantity](e, "eth_blockNumber", "[]")
	if final, noTag := ask[header](e, "eth_getBlockByNumber", `["finalized",false]`); noTag == nil {
		e.final = new(uint64(final.Number))
	}
	e.head = uint64(head)
	return err
}

// settled is a block that will not change.
func (e *endpoint) settled() uint64 {
	return *cmp.Or(e.final, new(e.head-min(e.head, max(nest.ChainByID(e.Nest.ChainID).Depth, *cmp.Or(e.Nest.Finality, new(uint64(64)))))))
}

func (e *endpoint) finality() string {
	if e.final == nil {
		return "not supported"
	}
	return fmt.Sprintf("%d blocks below the head", e.head-min(e.head, *e.final))
}

func (e *endpoint) receipts() string {
	if _, err := ask[json.RawMessage](e, "eth_getBlockReceipts", `["%#x"]`, e.settled()); err != nil {
		return "no: " + err.Error()
	}
	return "yes"
}

func (e *endpoint) batchLimit() string {
	size := largest(largestBatchTried, func(n uint64) bool { _, err := e.batch(int(n), "eth_chainId", "[]"); return err == nil })
	if size == largestBatchTried {
		return fmt.Sprint("at least ", size, " calls")
	}
	return fmt.Sprint(size, " calls")
}

func (e *endpoint) archiveDepth() string {
	depth := largest(e.head, func(n uint64) bool {
		_, err := ask[json.RawMessage](e, "eth_call", `[{"to":"0x%040d","data":"0x"},"%#x"]`, 0, e.head+1-n)
		return err == nil || classOf(err) == rpc.Reverted
	})
	if depth == e.head {
		return "state back to block 1"
	}
	return fmt.Sprintf("state for about the last %d blocks", depth)
}

// logs asks with the nest's own filters.
func (e *endpoint) logs(from, to uint64) (all []logEntry, longest int, err error) {
	for _, f := range ingest.Filters(e.Nest, from, to) {
		logs, err := ask[[]logEntry](e, "eth_getLogs", "%s", f.Params())
		if err != nil {
			return nil, 0, err
		}
		all, longest = append(all, logs...), max(longest, len(logs))
	}
	return all, longest, nil
}

func (e *endpoint) logLimits() [][]string {
	to := e.settled()
	if len(ingest.Filters(e.Nest, 0, to)) == 0 {
		return [][]string{{"logs", "the nest asks for none up to this block"}}
	}
	var refused error
	var sample []logEntry
	most, limit := 0, min(widestTried, to+1-min(to, e.Nest.FirstBlock()))
	widest := largest(limit, func(n uint64) bool {
		if most >= mostLogsTried {
			return false
		}
		logs, longest, err := e.logs(to+1-n, to)
		if refused = cmp.Or(err, refused); err == nil {
			most, sample = longest, logs
		}
		return err == nil
	})
	width, limited := fmt.Sprintf("at least %d blocks", widest), fmt.Sprintf("none seen, up to %d logs", most)
	if refused != nil {
		width = fmt.Sprintf("about %d blocks; beyond that: %v", widest, refused)
		if words := strings.ToLower(refused.Error()); strings.Contains(words, "result") || strings.Contains(words, "response") || strings.Contains(words, " logs") {
			limited = fmt.Sprintf("the longest list had %d logs", most)
		}
	}
	if widest > 1 { // a list that is cut short in silence has fewer logs than its halves
		older, _, err := e.logs(to+1-widest, to-widest/2)
		newer, _, newerErr := e.logs(to+1-widest/2, to)
		if cmp.Or(err, newerErr) == nil && len(older)+len(newer) > len(sample) {
			limited = fmt.Sprintf("%d logs, and it cuts lists short without saying so", most)
		}
	}
	dated := "no log seen"
	if slices.ContainsFunc(sample, func(l logEntry) bool { return l.BlockTimestamp == 0 }) {
		dated = "no: headers are fetched instead"
	} else if len(sample) > 0 {
		dated = "yes"
	}
	return [][]string{{"widest log range", width}, {"result cap", limited}, {"blockTimestamp", dated}}
}

// compare asks each endpoint the same questions about final blocks, and names those in the minority.
func compare(endpoints []*endpoint) (checks []reports.Check) {
	to, n := endpoints[0].settled(), endpoints[0].Nest
	for _, e := range endpoints {
		to = min(to, e.settled())
	}
	checks = append(checks, vote(endpoints, fmt.Sprint("the hash of block ", to), func(e *endpoint) (string, error) {
		h, err := ask[header](e, "eth_getBlockByNumber", `["%#x",false]`, to)
		return strings.ToLower(h.Hash), err
	}))
	if from := to + 1 - min(to+1, comparedBlocks); len(ingest.Filters(n, from, to)) > 0 {
		checks = append(checks, vote(endpoints, fmt.Sprintf("the logs of blocks %d to %d", from, to), func(e *endpoint) (string, error) { return e.logsDigest(from, to) }))
	}
	for _, call := range n.Samples {
		for _, q := range decode.SampleQuestions(call, to+1-min(to+1, call.Every), to) {
			checks = append(checks, vote(endpoints, fmt.Sprintf("the call %s at block %d", call.Table.Name, q.Block), func(e *endpoint) (string, error) {
				result, err := ask[string](e, "eth_call", `[{"to":"%#x","data":"0x%x"},"%#x"]`, q.To[:], q.Data, q.Block)
				if err != nil && classOf(err) == rpc.Reverted {
					return "a revert", nil
				}
				return strings.ToLower(result), err
			}))
		}
	}
	return checks
}

func (e *endpoint) logsDigest(from, to uint64) (string, error) {
	seen := map[string]bool{}
	for ; from <= to; from += 10 {
		logs, _, err := e.logs(from, min(from+9, to))
		if err != nil {
			return "", err
		}
		for _, log := range logs {
			if log.BlockTimestamp = 0; !log.Removed {
				seen[strings.ToLower(fmt.Sprint(log))] = true
			}
		}
	}
	return fmt.Sprintf("%d logs that hash to %.4x", len(seen), sha256.Sum256(fmt.Append(nil, slices.Sorted(maps.Keys(seen))))), nil
}

func vote(endpoints []*endpoint, question string, answer func(*endpoint) (string, error)) reports.Check {
	check, votes := reports.Check{Name: question, Status: reports.Fail}, map[string][]string{}
	for _, e := range endpoints {
		if said, err := answer(e); err != nil {
			check.Details = append(check.Details, fmt.Sprintf("%s did not answer: %v", e.name, err))
		} else {
			votes[said] = append(votes[said], e.name)
		}
	}
	answers := slices.SortedFunc(maps.Keys(votes), func(a, b string) int { return cmp.Or(len(votes[b])-len(votes[a]), strings.Compare(a, b)) })
	switch {
	case len(answers) == 0 || len(answers) == 1 && len(votes[answers[0]]) == 1:
		check.Status, check.Summary = reports.Unclear, "fewer than two endpoints answered"
		return check
	case len(answers) == 1:
		check.Status, check.Summary = reports.Pass, fmt.Sprintf("%d endpoints agree on %.100s", len(votes[answers[0]]), answers[0])
		return check
	case len(votes[answers[0]]) == len(votes[answers[1]]):
		check.Summary = "the endpoints disagree, with no majority; add another, or let --prove decide"
	default:
		var minority []string
		for _, said := range answers[1:] {
			minority = append(minority, votes[said]...)
		}
		check.Summary = "in the minority: " + strings.Join(minority, ", ")
	}
	for _, said := range answers {
		check.Details = append(check.Details, fmt.Sprintf("%s: %.100s", strings.Join(votes[said], ", "), said))
	}
	return check
}

func (o Options) timeGateway(ctx context.Context, i int, gateway string) reports.Check {
	names, err := rpc.Origins([]string{gateway})
	name := fmt.Sprintf("gateway %d (%s)", i+1, strings.Join(names, ""))
	var took []time.Duration
	for len(took) < 3 && err == nil {
		var response *http.Response
		started := time.Now()
		if response, _, err = o.exchange(ctx, http.MethodGet, o.Document.URLAt(gateway, ""), ""); err == nil && response.StatusCode/100 != 2 {
			err = fmt.Errorf("HTTP %d for %s", response.StatusCode, o.Document)
		}
		took = append(took, time.Since(started).Round(100*time.Microsecond))
	}
	if err != nil {
		return reports.Judge(name, "", []string{err.Error()})
	}
	return reports.Judge(name, fmt.Sprintf("%s took %s at first, then %s and %s", o.Document, took[0], took[1], took[2]), nil)
}
