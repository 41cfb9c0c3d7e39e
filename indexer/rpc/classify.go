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
)

// Providers agree on neither codes nor statuses, so wording decides. The rules
// are tried in order: later ones match words that earlier messages contain too.
var wordings = []struct {
	class   Class
	pattern *regexp.Regexp
}{
	{NoHistory, regexp.MustCompile(`archive|pruned|missing trie node|receipts? (is |are )?not available|historical state|state (is )?(not |un)available|no state available|too old`)},
	{Unauthorized, regexp.MustCompile(`monthly|daily request|usage limit|out of credits|be authenticated|unauthori[sz]ed|invalid (project|api.?key|key|token)|api.?key (is )?(invalid|disabled|expired|required)`)},
	{RateLimited, regexp.MustCompile(`rate.?limit|too many requests|per (second|minute)|/ ?(sec|second|min|minute)\b|rate exceeded|compute units|throttl|slow down|requests? limit|error code: 1015`)},
	{BehindHead, regexp.MustCompile(`beyond (the )?(current )?head|(header|block|hash) not found|not currently canonical|(could not|cannot) be found|unknown block|unfinalized|block yet|(greater|higher) than (the )?(latest|head|current)|after last accepted`)},
	{InvalidRequest, regexp.MustCompile(`invalid block range|maximum topics len|not allowed with`)},
	{UnsupportedMethod, regexp.MustCompile(`specify an address|method .*(does not exist|not (available|found|whitelisted|allowed|supported))|unsupported method`)},
	{BatchTooLarge, regexp.MustCompile(`\bbatch|request (body|entity) too large`)},
	{TooManyAddresses, regexp.MustCompile(`(exceed|too many|maximum|more than).{0,30}(addresses|topics)|(address|topic).{0,20}(exceed|limit)`)},
	{RangeTooLarge, regexp.MustCompile(`\branges?\b|too (big|large|wide|many)|(response|result).{0,12}(size|limit|exceed)|more than .*(results|logs)|logs matched|blocks distance|limit exceeded`)},
	{Transient, regexp.MustCompile(`time.?out|timed out|healthy|mismatch|try again|unavailable|internal (server )?error|bad gateway|overload`)},
}

var (
	revertWording = regexp.MustCompile(`revert|out of gas|invalid (opcode|jump)|stack (underflow|limit)|bad instruction|evm error:? ?(invalid(fe|jump)|stack|opcode|outof)`)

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

// Classify works out what a refusal means.
func Classify(a Answer) *Failure {
	var detail struct {
		Code    int
		Message string
		Data    json.RawMessage
	}
	said := string(a.Error[:min(len(a.Error), 4096)])
	isRPC := json.Unmarshal(a.Error, &detail) == nil && detail.Message != ""
	if isRPC {
		said = detail.Message
		if len(detail.Data) > 0 && string(detail.Data) != "null" {
			said += " " + string(detail.Data[:min(len(detail.Data), 4096)])
		}
	}
	text := strings.ToLower(said)
	f := &Failure{Words: fmt.Sprintf("%s (code %d, HTTP %d)", quotable(said), detail.Code, a.Status)}
	if !isRPC {
		f.Words = fmt.Sprintf("HTTP %d: %s", a.Status, cmp.Or(quotable(said), "no body"))
	}
	f.Class = cmp.Or(byWording(text), byNumber(detail.Code, a.Status, isRPC))

	switch {
	// A contract chooses its revert text, so no other wording may outrank it.
	case a.Method == "eth_call" && isRPC && (detail.Code == 3 || revertWording.MatchString(strings.ToLower(detail.Message))):
		f.Class = Reverted
	case a.Method == "eth_call" && detail.Code == -32015 && (f.Class == Unknown || revertWording.MatchString(text)):
		f.Class = Reverted
	case a.Method == "eth_getLogs" && f.Class == BatchTooLarge && !strings.Contains(text, "batch"):
		f.Class = TooManyAddresses
	case a.Method != "eth_getLogs" && f.Class == RangeTooLarge:
		f.Class = BatchTooLarge
	}
	// "Limit exceeded" under a 429 is a throttle; shrinking would only ask more often.
	if (a.Status == http.StatusTooManyRequests || detail.Code == http.StatusTooManyRequests) &&
		f.Class != Unauthorized && !strings.Contains(text, "range") {
		f.Class = RateLimited
	}
	f.readHints(text, a.Header)
	return f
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

func (f *Failure) readHints(text string, header http.Header) {
	number := func(digits string) uint64 {
		n, _ := strconv.ParseUint(strings.ReplaceAll(digits, ",", ""), 0, 63) // an absurd hint is no hint
		return n
	}
	switch f.Class {
	case RangeTooLarge:
		if m := suggestedRange.FindStringSubmatch(text); m != nil {
			f.Suggested = &[2]uint64{number(m[1] + m[3]), number(m[2] + m[4])}
		}
		// Where a cap on logs is the alternative, the block figure is not a hard one.
		if m := blockLimit.FindStringSubmatch(text); m != nil && !strings.Contains(text, "any block range") {
			f.MaxBlocks = number(m[1] + strings.ReplaceAll(m[2], "k", "000"))
		}
	case BatchTooLarge:
		if m := batchLimit.FindStringSubmatch(text); m != nil {
			f.MaxBatch = number(m[1])
		}
	default:
	}
	hints := []string{header.Get("Retry-After") + "s"}
	if m := retryHint.FindStringSubmatch(text); m != nil {
		hints = append(hints, m[1]+m[3]+(strings.TrimSpace(m[2]) + "s")[:1], m[1])
	}
	for _, hint := range hints {
		if wait, err := time.ParseDuration(hint); err == nil {
			f.RetryAfter = wait
			return
		}
	}
}
