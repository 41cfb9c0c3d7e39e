package faulty

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing/iotest"
)

// Fault is a way in which one request can go wrong.
type Fault string

// All lists every fault.
func All() []Fault {
	all := slices.AppendSeq(slices.Collect(maps.Keys(edits)), maps.Keys(failures))
	slices.Sort(all)
	return all
}

// edits change the replies, and report whether they found something to change.
var edits = map[Fault]func(*exchange) bool{
	"lagging":           (*exchange).lag,
	"empty-logs":        (*exchange).emptyLogs,
	"null-block":        (*exchange).nullBlock,
	"null-receipt":      (*exchange).nullLastReceipt,
	"wrong-block":       (*exchange).swapBlocks,
	"empty-call":        (*exchange).emptyCall,
	"batch-reordered":   (*exchange).reverseBatch,
	"batch-short":       (*exchange).shortenBatch,
	"item-error":        refuseOne(-32000, "internal error"),
	"item-throttled":    refuseOne(429, "Your app has exceeded its compute units per second capacity"),
	"duplicate-logs":    (*exchange).duplicateLogs,
	"removed-logs":      (*exchange).addRemovedLogs,
	"other-fork":        (*exchange).moveLogsToOtherFork,
	"out-of-order":      (*exchange).shuffleLogs,
	"zero-timestamp":    (*exchange).zeroTimestamps,
	"numeric-timestamp": (*exchange).numericTimestamps,
	"missing-fields":    (*exchange).dropOptionalFields,
	"padded-hex":        (*exchange).padNumbers,
}

// failures replace the whole answer.
var failures = map[Fault]func(*exchange) (*http.Response, error){
	"throttled": func(x *exchange) (*http.Response, error) {
		response := x.refuseAll(http.StatusTooManyRequests, -32016, "over rate limit")
		response.Header.Set("Retry-After", fmt.Sprint(x.random.IntN(2)))
		return response, nil
	},
	"unavailable": func(x *exchange) (*http.Response, error) {
		return x.respond(http.StatusBadGateway, strings.NewReader("<html><body><h1>502 Bad Gateway</h1></body></html>")), nil
	},
	"unknown-error": func(x *exchange) (*http.Response, error) {
		return x.refuseAll(http.StatusOK, -31337, "the flux capacitor wants a moment"), nil
	},
	"prose": func(x *exchange) (*http.Response, error) {
		return x.respond(http.StatusOK, strings.NewReader("Invalid host specified")), nil
	},
	"empty-body": func(x *exchange) (*http.Response, error) {
		return x.respond(http.StatusOK, http.NoBody), nil
	},
	"half-body": func(x *exchange) (*http.Response, error) {
		return x.respond(http.StatusOK, x.partOfBody()), nil
	},
	"reset-in-body": func(x *exchange) (*http.Response, error) {
		return x.respond(http.StatusOK, io.MultiReader(x.partOfBody(), iotest.ErrReader(errReset))), nil
	},
	"reset": func(*exchange) (*http.Response, error) {
		return nil, errReset
	},
	"stall": func(x *exchange) (*http.Response, error) {
		if err := x.provider.wait(x.request.Context(), x.provider.Stall); err != nil {
			return nil, err
		}
		return nil, os.ErrDeadlineExceeded
	},
}

var (
	errReset  = errors.New("connection reset by peer")
	otherFork = "0x" + strings.Repeat("f0", 32)
)

func (x *exchange) partOfBody() io.Reader {
	body := x.body()
	return bytes.NewReader(body[:x.random.IntN(len(body))])
}

// lag answers as a backend whose head is below the end of the range of logs asked for.
// It strikes only a batch that also asks for the head, since that shows the lag.
func (x *exchange) lag() bool {
	filter, _ := parseFilter(x.replies[len(x.replies)-1].call.Params)
	from := quantity(filter.FromBlock)
	to := quantity(filter.ToBlock)
	asksForHead := slices.ContainsFunc(x.replies, func(r *reply) bool { return r.call.Method == "eth_blockNumber" })
	if !asksForHead || from == 0 || to < from {
		return false
	}

	head := x.provider.laggingHead(from-1+x.random.Uint64N(to-from+1), to)
	x.editLogs(func(logs []object) []object {
		return slices.DeleteFunc(logs, func(log object) bool { return quantity(log["blockNumber"]) > head })
	})
	return x.editReplies(func(r *reply) bool {
		return r.call.Method == "eth_blockNumber" && edit(r, func(string) string { return fmt.Sprintf("%#x", head) })
	})
}

// laggingHead keeps the lagging backend at its last head while that is below the block needed, so that
// asking again gives the same short answer. Otherwise the backend moves to the drawn head.
func (p *Provider) laggingHead(drawn, needed uint64) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()

	if p.lastLaggingHead == nil || *p.lastLaggingHead >= needed {
		p.lastLaggingHead = &drawn
	}
	return *p.lastLaggingHead
}

// firstLie is true once for each question. A lie that is told every time is a limit, not a fault.
func (p *Provider) firstLie(r *reply) bool {
	p.mu.Lock()
	defer p.mu.Unlock()

	question := string(r.call.Params)
	first := !p.liedAbout[question]
	p.liedAbout[question] = true
	return first
}

func (x *exchange) emptyLogs() bool {
	return x.editReplies(func(r *reply) bool {
		return x.provider.firstLie(r) && r.editLogs(func([]object) []object { return []object{} })
	})
}

func (x *exchange) emptyCall() bool {
	r := x.anyReply()
	return r.call.Method == "eth_call" && x.provider.firstLie(r) && edit(r, func(string) string { return "0x" })
}

func (x *exchange) nullBlock() bool {
	r := x.anyReply()
	if !strings.HasPrefix(r.call.Method, "eth_getBlock") && r.call.Method != "eth_getTransactionReceipt" {
		return false
	}
	// A null for the finalized tag can be a true answer, so it would be no fault.
	if bytes.Contains(r.call.Params, []byte("finalized")) {
		return false
	}
	return edit(r, func(any) any { return nil })
}

func (x *exchange) nullLastReceipt() bool {
	return x.editReplies(func(r *reply) bool {
		return r.call.Method == "eth_getBlockReceipts" && edit(r, func(receipts []any) []any {
			return append(receipts[:max(0, len(receipts)-1)], nil)
		})
	})
}

// swapBlocks gives the first and the last call of a batch each other's answers.
func (x *exchange) swapBlocks() bool {
	first := x.replies[0]
	last := x.replies[len(x.replies)-1]
	if first.call.Method != "eth_getBlockByNumber" || first == last {
		return false
	}

	*first, *last = *last, *first
	first.call, last.call = last.call, first.call
	return true
}

func (x *exchange) reverseBatch() bool {
	slices.Reverse(x.replies)
	return len(x.replies) > 1
}

func (x *exchange) shortenBatch() bool {
	if x.isBatch {
		x.replies = x.replies[:x.random.IntN(len(x.replies))]
	}
	return x.isBatch
}

// refuseOne returns a fault that refuses any one call of a request.
func refuseOne(code int, message string) func(*exchange) bool {
	return func(x *exchange) bool {
		x.anyReply().refuse(code, "%s", message)
		return true
	}
}

// lengthen adds to each list of logs, except one that the silent cap has cut:
// another length would hide the cap, and no client could see through that.
func (x *exchange) lengthen(add func([]object) []object) bool {
	return x.editLogs(func(logs []object) []object {
		if len(logs) == 0 || len(logs) == x.provider.SilentCap {
			return logs
		}
		return add(logs)
	})
}

func (x *exchange) duplicateLogs() bool {
	return x.lengthen(func(logs []object) []object { return append(logs, logs[len(logs)/2:]...) })
}

// addRemovedLogs adds an orphan to each block with logs, so that a narrower request has the same ones.
func (x *exchange) addRemovedLogs() bool {
	return x.lengthen(func(logs []object) []object {
		var orphans []object
		for i, log := range logs {
			if i > 0 && log["blockNumber"] == logs[i-1]["blockNumber"] {
				continue
			}

			orphan := maps.Clone(log)
			orphan["removed"] = true
			if x.provider.Seed%2 == 0 {
				orphan["blockHash"] = otherFork
			} else {
				// It clashes with no other log, so only its mark gives it away.
				orphan["logIndex"] = "0xf423f"
			}
			orphans = append(orphans, orphan)
		}
		return append(orphans, logs...)
	})
}

func (x *exchange) moveLogsToOtherFork() bool {
	return x.editEachLog(func(log object) {
		log["blockHash"] = otherFork
		// Without a timestamp the client asks for the header, which gives the log away.
		delete(log, "blockTimestamp")
	})
}

func (x *exchange) shuffleLogs() bool {
	return x.editLogs(func(logs []object) []object {
		x.random.Shuffle(len(logs), func(i, j int) { logs[i], logs[j] = logs[j], logs[i] })
		return logs
	})
}

func (x *exchange) zeroTimestamps() bool {
	return x.editEachLog(func(log object) { log["blockTimestamp"] = "0x0" })
}

func (x *exchange) numericTimestamps() bool {
	return x.editEachLog(func(log object) { log["blockTimestamp"] = quantity(log["blockTimestamp"]) })
}

func (x *exchange) dropOptionalFields() bool {
	return x.editLogsOrObjects(func(o object) {
		for _, key := range []string{"removed", "blockTimestamp", "totalDifficulty", "uncles"} {
			delete(o, key)
		}
	})
}

func (x *exchange) padNumbers() bool {
	return x.editLogsOrObjects(func(o object) {
		for _, key := range []string{"blockNumber", "logIndex", "transactionIndex", "number", "timestamp"} {
			if value, ok := o[key].(string); ok {
				o[key] = fmt.Sprintf("0x%020X", quantity(value))
			}
		}
	})
}
