package tapes

import (
	"net/http"
	"testing"
)

// A stored index may differ from today's in what the recorder judged, and in nothing else.
func TestWhichStoredIndexesDescribeABody(t *testing.T) {
	t.Parallel()
	const (
		ethCall = `{"id":1,"method":"eth_call","params":[{},"0x5"]}`
		getLogs = `{"id":1,"method":"eth_getLogs","params":[{"fromBlock":"0x1","toBlock":"0x2"}]}`
		halt    = `{"id":1,"error":{"code":-32000,"message":"invalid instruction"}}`
	)
	for _, c := range []struct {
		name, request, body string
		edit                func(*Answer)
		want                bool
	}{
		{"a halt that an older version did not know", ethCall, halt, func(a *Answer) { a.Kind = Failed }, true},
		{"a null that was no fact", getLogs, `{"id":1,"result":null}`, func(*Answer) {}, true},
		{"an error as a value", ethCall, halt, func(a *Answer) { a.Kind = Value }, false},
		{"an error as a result", ethCall, halt, func(a *Answer) { a.IsError = false }, false},
		{"a result as a failure", ethCall, `{"id":1,"result":"0x"}`, func(a *Answer) { a.Kind = Failed }, false},
		{"a wider range", getLogs, `{"id":1,"result":[]}`, func(a *Answer) { a.Last++ }, false},
	} {
		e := &Entry{Record: Record{Exchange: &Exchange{Status: http.StatusOK}}, Request: []byte(c.request)}
		e.Exchange.Answers = indexAnswers(e.Exchange, e.Request, []byte(c.body), false)
		c.edit(&e.Exchange.Answers[0])
		if e.describes([]byte(c.body)) != c.want {
			t.Errorf("%s: accepted is %t", c.name, !c.want)
		}
	}
}
