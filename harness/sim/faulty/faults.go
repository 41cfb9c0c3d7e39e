package faulty

import (
	"bytes"
	"cmp"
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

// edits change the replies, and report whether they found something to change.
var edits = map[Fault]func(*exchange) bool{
	"lagging": (*exchange).lag,
	"empty-logs": func(x *exchange) bool {
		return x.some(func(r *reply) bool {
			return x.provider.firstLie(string(r.call.Params)) && r.editLogs(func([]object) []object { return []object{} })
		})
	},
	"null-block": func(x *exchange) bool {
		r := x.replies[x.IntN(len(x.replies))]
		// A null for the finalized tag can be a true answer, so it would be no fault.
		return (strings.HasPrefix(r.call.Method, "eth_getBlock") || r.call.Method == "eth_getTransactionReceipt") && !bytes.Contains(r.call.Params, []byte("finalized")) && edit(r, func(any) any { return nil })
	},
	"null-receipt": func(x *exchange) bool {
		return x.some(func(r *reply) bool {
			return r.call.Method == "eth_getBlockReceipts" && edit(r, func(list []any) []any { return append(list[:max(0, len(list)-1)], nil) })
		})
	},
	"wrong-block": func(x *exchange) bool {
		first, last := x.replies[0], x.replies[len(x.replies)-1]
		if first.call.Method != "eth_getBlockByNumber" || first == last {
			return false
		}
		first.Result, first.Error, last.Result, last.Error = last.Result, last.Error, first.Result, first.Error
		return true
	},
	"empty-call": func(x *exchange) bool {
		r := x.replies[x.IntN(len(x.replies))]
		return r.call.Method == "eth_call" && x.provider.firstLie(string(r.call.Params)) && edit(r, func(string) string { return "0x" })
	},
	"batch-reordered": func(x *exchange) bool {
		slices.Reverse(x.replies)
		return len(x.replies) > 1
	},
	"batch-short": func(x *exchange) bool {
		if x.isBatch {
			x.replies = x.replies[:x.IntN(len(x.replies))]
		}
		return x.isBatch
	},
	"item-error": func(x *exchange) bool {
		x.replies[x.IntN(len(x.replies))].refuse(-32000, "internal error")
		return true
	},
	"item-throttled": func(x *exchange) bool {
		x.replies[x.IntN(len(x.replies))].refuse(429, "Your app has exceeded its compute units per second capacity")
		return true
	},
	"duplicate-logs": func(x *exchange) bool {
		return x.editLogs(func(logs []object) []object { return x.unlessCapped(logs, append(logs, logs[len(logs)/2:]...)) })
	},
	"removed-logs": func(x *exchange) bool {
		return x.editLogs(func(logs []object) []object {
			if len(logs) == 0 {
				return logs
			}
			orphan := maps.Clone(logs[x.IntN(len(logs))])
			if orphan["removed"] = true; x.IntN(2) == 0 {
				orphan["blockHash"] = otherFork
			} else { // it clashes with no other log, so only its mark tells
				orphan["logIndex"] = "0xf423f"
			}
			return x.unlessCapped(logs, append([]object{orphan}, logs...))
		})
	},
	"other-fork": func(x *exchange) bool {
		return x.editEachLog(func(log object) {
			log["blockHash"] = otherFork
			delete(log, "blockTimestamp") // so that a header is asked for, and can tell
		})
	},
	"out-of-order": func(x *exchange) bool {
		return x.editLogs(func(logs []object) []object {
			x.Shuffle(len(logs), func(i, j int) { logs[i], logs[j] = logs[j], logs[i] })
			return logs
		})
	},
	"zero-timestamp": func(x *exchange) bool { return x.editEachLog(func(log object) { log["blockTimestamp"] = "0x0" }) },
	"numeric-timestamp": func(x *exchange) bool {
		return x.editEachLog(func(log object) { log["blockTimestamp"] = quantity(log["blockTimestamp"]) })
	},
	"missing-fields": func(x *exchange) bool {
		drop := func(o object) object {
			maps.DeleteFunc(o, func(key string, _ any) bool {
				return slices.Contains([]string{"removed", "blockTimestamp", "totalDifficulty", "uncles"}, key)
			})
			return o
		}
		return x.editEachLog(func(log object) { drop(log) }) || x.some(func(r *reply) bool { return edit(r, drop) })
	},
	"padded-hex": func(x *exchange) bool {
		pad := func(o object) object {
			for _, key := range []string{"blockNumber", "logIndex", "transactionIndex", "number", "timestamp"} {
				if value, ok := o[key].(string); ok {
					o[key] = fmt.Sprintf("0x%020X", quantity(value))
				}
			}
			return o
		}
		return x.editEachLog(func(log object) { pad(log) }) || x.some(func(r *reply) bool { return edit(r, pad) })
	},
}

var otherFork = "0x" + strings.Repeat("f0", 32)

// failures replace the whole answer.
var failures = map[Fault]func(*exchange) (*http.Response, error){
	"throttled": func(x *exchange) (*http.Response, error) {
		response := x.refuseAll(http.StatusTooManyRequests, -32016, "over rate limit")
		response.Header.Set("Retry-After", fmt.Sprint(x.IntN(2)))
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
	"empty-body": func(x *exchange) (*http.Response, error) { return x.respond(http.StatusOK, http.NoBody), nil },
	"half-body": func(x *exchange) (*http.Response, error) {
		body := x.body()
		return x.respond(http.StatusOK, bytes.NewReader(body[:x.IntN(len(body))])), nil
	},
	"reset-in-body": func(x *exchange) (*http.Response, error) {
		body := x.body()
		return x.respond(http.StatusOK, io.MultiReader(bytes.NewReader(body[:x.IntN(len(body))]), iotest.ErrReader(errReset))), nil
	},
	"reset": func(*exchange) (*http.Response, error) { return nil, errReset },
	"stall": func(x *exchange) (*http.Response, error) {
		return nil, cmp.Or(pause(x.request, x.provider.Stall), os.ErrDeadlineExceeded)
	},
}

var errReset = errors.New("connection reset by peer")

// All lists every fault.
func All() []Fault {
	return slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(edits)), slices.Collect(maps.Keys(failures))...)))
}

func (x *exchange) deliver(fault Fault) (*http.Response, error) {
	if fail := failures[fault]; fail != nil {
		x.provider.count(fault)
		return fail(x)
	}
	if change := edits[fault]; change != nil && len(x.replies) > 0 && change(x) {
		x.provider.count(fault)
	}
	return x.respond(http.StatusOK, bytes.NewReader(x.body())), nil
}

// unlessCapped keeps a fault from hiding a silent cap, which no client could see through.
func (x *exchange) unlessCapped(honest, changed []object) []object {
	if len(honest) == x.provider.SilentCap {
		return honest
	}
	return changed
}

// firstLie is true once for each question: one who gets the same lie every time cannot know.
func (p *Provider) firstLie(question string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.emptied == nil {
		p.emptied = map[string]bool{}
	}
	first := !p.emptied[question]
	p.emptied[question] = true
	return first
}

// lag answers as a backend whose head is inside the range of logs asked for.
// Only a batch can show the client that, so only batches are affected.
func (x *exchange) lag() bool {
	filter := x.replies[len(x.replies)-1].filter()
	from, to := quantity(filter["fromBlock"]), quantity(filter["toBlock"])
	if !x.isBatch || from == 0 || to < from {
		return false
	}
	head := from - 1 + x.Uint64N(to-from+1)
	x.editLogs(func(logs []object) []object {
		return slices.DeleteFunc(logs, func(log object) bool { return quantity(log["blockNumber"]) > head })
	})
	return x.some(func(r *reply) bool {
		return r.call.Method == "eth_blockNumber" && edit(r, func(string) string { return fmt.Sprintf("%#x", head) })
	})
}

// serveDocument shows, as a gateway, the faults that replace or spoil a whole answer.
func (p *Provider) serveDocument(request *http.Request, fault Fault) (*http.Response, error) {
	x := &exchange{provider: p, request: request}
	fault = cmp.Or(fault, p.draw(x, nil))
	response, err := p.Next.RoundTrip(request)
	if failures[fault] == nil || err != nil {
		return response, err
	}
	defer response.Body.Close()
	if x.document, err = io.ReadAll(response.Body); err != nil {
		return nil, err
	}
	x.document = append(x.document, '\n') // so that there is something to cut off
	return x.deliver(fault)
}
