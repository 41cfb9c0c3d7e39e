package tapes

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
)

// Handler serves a transport over HTTP. A miss or a damaged tape becomes a
// JSON-RPC error; any other failure breaks the connection, as it would have.
func Handler(transport http.RoundTripper) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		response, err := transport.RoundTrip(request)
		if p, ok := errors.AsType[interface {
			error
			Permanent() bool
		}](err); ok && p.Permanent() {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusNotFound)
			_ = json.NewEncoder(w).Encode(map[string]any{"jsonrpc": "2.0", "id": nil, "error": map[string]any{"code": missCode, "message": err.Error()}})
			return
		} else if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer response.Body.Close()
		maps.Copy(w.Header(), response.Header)
		w.WriteHeader(response.StatusCode)
		if _, err := io.Copy(w, response.Body); err != nil {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	})
}
