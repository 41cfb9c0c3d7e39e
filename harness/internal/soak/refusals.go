package soak

import (
	"fmt"
	"net/http"
	"regexp"

	"github.com/mynah-indexer/mynah/harness/sim"
)

// Refusal is a provider's error. Any "id" in its body is replaced by the request's.
type Refusal struct {
	Status int
	Header map[string]string
	Body   string
}

func refusal(status, code int, message string) []Refusal {
	return []Refusal{{Status: status, Body: fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"error":{"code":%d,"message":%q}}`, code, message)}}
}

// refusals has one error of each class that providers give. Reverts come from the chain itself.
var refusals = map[string][]Refusal{
	"error-range_too_large":    refusal(http.StatusOK, -32005, "the block range is too wide"),
	"error-too_many_addresses": refusal(http.StatusOK, -32602, "too many addresses in the filter"),
	"error-batch_too_large":    refusal(http.StatusOK, -32600, "the batch is too long"),
	"error-rate_limited":       refusal(http.StatusTooManyRequests, -32005, "rate limit reached; try again in 3s"),
	"error-transient":          refusal(http.StatusServiceUnavailable, -32603, "no backend is healthy"),
	"error-behind_head":        refusal(http.StatusOK, -32000, "header not found"),
	"error-no_history":         refusal(http.StatusOK, -32000, "that history has been pruned"),
	"error-unauthorized":       refusal(http.StatusUnauthorized, -32000, "invalid api key"),
	"error-unsupported_method": refusal(http.StatusOK, -32601, "the method is not available"),
	"error-invalid_request":    refusal(http.StatusBadRequest, -32602, "invalid block range"),
}

var requestID = regexp.MustCompile(`"id":\s*(\d+|"\w+")`)

// answer gives the refusal to a request, under the id of the last call in its body.
func (r Refusal) answer(request *http.Request, body []byte) *http.Response {
	id := `"id":1`
	if ids := requestID.FindAllString(string(body), -1); len(ids) > 0 {
		id = ids[len(ids)-1]
	}

	response := sim.Respond(request, r.Status, []byte(requestID.ReplaceAllString(r.Body, id)))
	for name, value := range r.Header {
		response.Header.Set(name, value)
	}
	return response
}
