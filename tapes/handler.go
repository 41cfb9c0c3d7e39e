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
		if isPermanent(err) {
			writeMiss(w, err)
			return
		}
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		defer response.Body.Close()

		maps.Copy(w.Header(), response.Header)
		w.WriteHeader(response.StatusCode)
		if _, err := io.Copy(w, response.Body); err != nil {
			// The client gets what came before the failure.
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	})
}

func isPermanent(err error) bool {
	var p interface{ Permanent() bool }
	return errors.As(err, &p) && p.Permanent()
}

func writeMiss(w http.ResponseWriter, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusNotFound)

	failure := map[string]any{"code": MissCode, "message": err.Error()}
	_ = json.NewEncoder(w).Encode(map[string]any{"jsonrpc": "2.0", "id": nil, "error": failure}) // The client may have gone.
}
