package tapes

import (
	"cmp"
	"slices"
)

// Info sums up a tape.
type Info struct {
	Format   int    `json:"format"`
	Hash     string `json:"hash"`
	Finished bool   `json:"finished"`
	Records  int    `json:"records"`
	// Bytes is the size of the whole records; WireBytes that of the requests and answers in them.
	Bytes     int64 `json:"bytes"`
	WireBytes int64 `json:"wire_bytes"`
	TornBytes int64 `json:"torn_bytes,omitempty"`

	Exchanges int `json:"exchanges"`
	// Failed counts the exchanges that established nothing, rejected ones aside.
	Failed   int `json:"failed"`
	Rejected int `json:"rejected"`
	// Checks counts the exchanges that were set aside.
	Checks int `json:"checks,omitempty"`

	Calls    map[string]int `json:"calls"`
	Sessions []*Session     `json:"sessions"`
}

// Info reads every record's head.
func (t *Tape) Info() (Info, error) {
	info := Info{Format: Format, Hash: t.Hash(), Finished: t.Finished(), Records: t.Len(), Calls: map[string]int{}, Sessions: t.sessions}
	info.Bytes, info.TornBytes = t.Size()

	for e, err := range t.Entries() {
		if err != nil {
			return info, err
		}
		if e.Exchange == nil {
			continue
		}

		_, body := e.Sizes()
		info.Exchanges++
		info.WireBytes += body + int64(len(e.Request))
		switch {
		case t.Rejected(e):
			info.Rejected++
		case t.IsCheck(e):
			info.Checks++
		case !slices.ContainsFunc(e.Exchange.Answers, func(a Answer) bool { return a.Kind != Failed }):
			info.Failed++
		}
		for _, call := range e.Calls() {
			info.Calls[call.Method]++
		}
	}
	return info, nil
}

// Calls returns what an exchange asked. A request that is not JSON-RPC counts
// as one call of its HTTP method.
func (e *Entry) Calls() []Call {
	calls, _, err := ParseCalls(e.Request)
	if !isRPC(calls, err) {
		return []Call{{Method: cmp.Or(e.Exchange.Method, "GET"), Params: []byte(e.Exchange.Path)}}
	}
	return calls
}
