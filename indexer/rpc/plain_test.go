package rpc_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/rpc"
)

func TestAPlainBatchGivesAllResultsInOrderOrARefusal(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		status       int
		answer, want string
	}{
		{200, `[{"id":"2","result":"b"},{"id":1,"result":"a","error":null}]`, `["a" "b"]`},
		{200, `[{"id":1,"result":"a"},{"id":1,"result":"a"}]`, "transient"},
		{200, `[{"id":1,"result":"a"},{"id":2,"result":null}]`, "transient"},
		{200, `[{"id":1,"result":"a"},{"id":2,"error":{"code":-32000,"message":"missing trie node"}}]`, "no_history"},
		{200, `{"id":null,"error":{"code":-32600,"message":"batch too large"}}`, "batch_too_large"},
		{401, `<html>`, "unauthorized"},
	} {
		client := rpc.Plain{URL: " http://user:word@node ", Transport: Transport(func(r *http.Request) (*http.Response, error) {
			if _, password, _ := r.BasicAuth(); password != "word" {
				t.Errorf("the password sent is %q", password)
			}
			return &http.Response{StatusCode: c.status, Body: io.NopCloser(strings.NewReader(c.answer))}, nil
		})}

		results, err := client.Batch(t.Context(), "eth_getCode", json.RawMessage("[1]"), json.RawMessage("[2]"))
		got := fmt.Sprintf("%s", results)
		if err != nil {
			got = string(rpc.ClassOf(err))
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", c.answer, got, c.want)
		}
	}
}
