package rpc

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/tapes/revert"
)

// wordings classifies a refusal by its words. Providers agree on neither codes nor statuses, so
// wording decides. The rules are tried in order, since later ones match words that
// earlier messages contain too.
var wordings = []struct {
	class   Class
	pattern *regexp.Regexp
}{
	{NullRound, regexp.MustCompile(`null round`)},
	{NoHistory, regexp.MustCompile(`archive|pruned|missing trie node|receipts? (is |are )?not available|historical state|state (is )?(not |un)available|no state available|too old|lowest height is`)},
	{Unauthorized, regexp.MustCompile(`monthly|daily request|usage limit|out of credits|be authenticated|unauthori[sz]ed|invalid (project|api.?key|key|token)|api.?key (is )?(invalid|disabled|expired|required)`)},
	{RateLimited, regexp.MustCompile(`rate.?limit|too many requests|per (second|minute)|/ ?(sec|second|min|minute)\b|rate exceeded|compute units|throttl|slow down|requests? limit|error code: 1015`)},
	{BehindHead, regexp.MustCompile(`beyond (the )?(current )?head|(header|block|hash) not found|not currently canonical|(could not|cannot) be found|unknown block|unfinalized|block yet|(greater|higher) than (the )?(latest|head|current)|after last accepted`)},
	{InvalidRequest, regexp.MustCompile(`invalid block range|maximum topics len|not allowed with`)},
	{UnsupportedMethod, regexp.MustCompile(`method .*(does not exist|not (available|found|whitelisted|allowed|supported))|unsupported method`)},
	{BatchTooLarge, regexp.MustCompile(`\bbatch|request (body|entity) too large`)},
	{TooManyAddresses, regexp.MustCompile(`(exceed|too many|maximum|more than).{0,30}(addresses|topics)|(address|topic).{0,20}(exceed|limit)`)},
	{RangeTooLarge, regexp.MustCompile(`\branges?\b|too (big|large|wide|many)|(response|result).{0,12}(size|limit|exceed)|more than .*(results|logs)|logs matched|blocks distance|limit exceeded`)},
	{Transient, regexp.MustCompile(`time.?out|timed out|healthy|mismatch|try again|unavailable|internal (server )?error|bad gateway|overload`)},
}

var (
	needsAddressWording = regexp.MustCompile(`specify an address|address(es)? (is |are )?required|(requires?|must (have|include|provide|specify)) (an? |at least one )?(contract )?address`)

	suggestedRange = regexp.MustCompile(`\[(0x[0-9a-f]+), ?(0x[0-9a-f]+)\]|with the range (\d+)-(\d+)`)
	blockLimit     = regexp.MustCompile(`(?:up to a|limited to a|ranges over|range limit|block range|max range|blocks distance|blocks is|range \d+ exceeds limit of):? (\d[\d,]*)(k?)`)
	batchLimit     = regexp.MustCompile(`(?:over|more than|maximum(?: of)?|limit(?: of| is)?|limited to):? (\d+)`)
	retryHint      = regexp.MustCompile(`(?:retry|try again) (?:in|after) ([\d.hms]+?)( ?seconds?| ?minutes?)?(?:[^\w.]|\.?$|\. )|backoff_seconds":\s*([\d.]+)`)
)

// Answer is a provider's refusal as it came over the wire.
type Answer struct {
	Method string
	Status int
	Header http.Header
	// Error is the JSON-RPC error value, or the whole body if there is none.
	Error []byte
}

// longestSaid bounds how much of a refusal is read.
const longestSaid = 4096

// refusal is an Answer taken apart.
type refusal struct {
	// isRPC says that it is a JSON-RPC error, and so has a code.
	isRPC bool
	code  int
	// said is its message and data, or its whole text.
	said string
}

func parseRefusal(text []byte) refusal {
	var fields struct {
		Code    int
		Message string
		Data    json.RawMessage
	}
	if json.Unmarshal(text, &fields) != nil || fields.Message == "" {
		return refusal{code: fields.Code, said: string(text[:min(len(text), longestSaid)])}
	}

	r := refusal{isRPC: true, code: fields.Code, said: fields.Message}
	if len(fields.Data) > 0 && string(fields.Data) != "null" {
		r.said += " " + string(fields.Data[:min(len(fields.Data), longestSaid)])
	}
	return r
}

// Classify works out what a refusal means.
func Classify(a Answer) *Failure {
	r := parseRefusal(a.Error)
	text := strings.ToLower(r.said)

	f := &Failure{Class: cmp.Or(byWording(text), byNumber(r.code, a.Status, r.isRPC))}
	if r.isRPC {
		f.Words = fmt.Sprintf("%s (code %d, HTTP %d)", quotable(r.said), r.code, a.Status)
	} else {
		f.Words = fmt.Sprintf("HTTP %d: %s", a.Status, cmp.Or(quotable(r.said), "no body"))
	}
	f.refineForMethod(a, text)

	// "Limit exceeded" under a 429 is a throttle. Asking for less would only ask more often.
	tooManyRequests := a.Status == http.StatusTooManyRequests || r.code == http.StatusTooManyRequests
	if tooManyRequests && f.Class != Unauthorized && !strings.Contains(text, "range") {
		f.Class = RateLimited
	}

	f.readLimits(text)
	f.readRetryAfter(text, a.Header)
	return f
}

// refineForMethod corrects a class whose wording means something else for one method.
func (f *Failure) refineForMethod(a Answer, text string) {
	if a.Method == "eth_getLogs" {
		f.needsAddress = needsAddressWording.MatchString(text)
		if f.needsAddress {
			f.Class = UnsupportedMethod
		}
		if f.Class == BatchTooLarge && !strings.Contains(text, "batch") {
			f.Class = TooManyAddresses
		}
		return
	}

	if f.Class == RangeTooLarge {
		f.Class = BatchTooLarge
	}
	if a.Method != "eth_call" {
		return
	}

	// A contract chooses the text of its revert, so no other wording may outrank it.
	switch revert.Classify(a.Error) {
	case revert.Reverted:
		f.Class = Reverted
	case revert.OutOfGas:
		f.Class = Reverted
		f.outOfGas = true
	case revert.GasRefused:
		f.Class = GasRefused
	case revert.None:
	}
}

func byWording(text string) Class {
	for _, rule := range wordings {
		if rule.pattern.MatchString(text) {
			return rule.class
		}
	}
	return ""
}

func byNumber(code, status int, isRPC bool) Class {
	switch {
	case code == -32601:
		return UnsupportedMethod
	case code == 4444:
		return NoHistory
	case status == http.StatusUnauthorized || status == http.StatusPaymentRequired || status == http.StatusForbidden:
		return Unauthorized
	case status == http.StatusRequestEntityTooLarge:
		return BatchTooLarge
	case code == -32602 || code == -32600:
		return InvalidRequest
	case status >= http.StatusInternalServerError || !isRPC:
		return Transient
	}
	return Unknown
}

// hintedNumber reads a number in a refusal. One that is absurd counts as none.
func hintedNumber(digits string) uint64 {
	n, _ := strconv.ParseUint(strings.ReplaceAll(digits, ",", ""), 0, 63)
	return n
}

// readLimits takes the limits that a refusal states.
func (f *Failure) readLimits(text string) {
	if f.Class == BatchTooLarge {
		if m := batchLimit.FindStringSubmatch(text); m != nil {
			f.MaxBatch = hintedNumber(m[1])
		}
	}
	if f.Class != RangeTooLarge {
		return
	}

	if m := suggestedRange.FindStringSubmatch(text); m != nil {
		f.Suggested = &[2]uint64{hintedNumber(m[1] + m[3]), hintedNumber(m[2] + m[4])}
	}
	// Where a cap on logs is offered as the alternative, the number of blocks is no hard limit.
	m := blockLimit.FindStringSubmatch(text)
	if m != nil && !strings.Contains(text, "any block range") {
		f.MaxBlocks = hintedNumber(m[1] + strings.ReplaceAll(m[2], "k", "000"))
	}
}

// readRetryAfter takes the wait that a refusal asks for, in its header or in its words.
func (f *Failure) readRetryAfter(text string, header http.Header) {
	candidates := []string{header.Get("Retry-After") + "s"}
	if m := retryHint.FindStringSubmatch(text); m != nil {
		unit := cmp.Or(strings.TrimSpace(m[2]), "seconds")[:1]
		candidates = append(candidates, m[1]+m[3]+unit, m[1])
	}

	for _, candidate := range candidates {
		wait, err := time.ParseDuration(candidate)
		if err == nil {
			f.RetryAfter = wait
			return
		}
	}
}
