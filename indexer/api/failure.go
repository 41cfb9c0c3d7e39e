package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// failure is an error as a client sees it.
type failure struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (f *failure) Error() string { return f.Message }

func badRequest(format string, args ...any) error {
	return &failure{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &failure{http.StatusNotFound, "not_found", fmt.Sprintf(format, args...)}
}

func notHeld(block uint64, snap *snapshot.Snapshot) error {
	return &failure{http.StatusRequestedRangeNotSatisfiable, "not_held", fmt.Sprintf("block %d is not held: the dataset has blocks %d to %d", block, snap.From, snap.Next-1)}
}

func asFailure(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	for cause, f := range map[error]failure{
		query.ErrStatement:      {status: http.StatusBadRequest, Code: "bad_statement"},
		query.ErrLimit:          {status: http.StatusUnprocessableEntity, Code: "limit"},
		snapshot.ErrFaulted:     {status: http.StatusConflict, Code: "entity_faulted"},
		snapshot.ErrUnavailable: {status: http.StatusServiceUnavailable, Code: "entity_unavailable"},
		snapshot.ErrNoCopy:      {status: http.StatusBadGateway, Code: "no_copy"},
		segment.ErrDamaged:      {status: http.StatusInternalServerError, Code: "damaged"},
	} {
		if f.Message = err.Error(); errors.Is(err, cause) {
			return &f
		}
	}
	if errors.Is(err, segment.ErrNoDataset) {
		return &failure{http.StatusServiceUnavailable, "empty", "no block has been indexed yet"}
	}
	return &failure{http.StatusInternalServerError, "internal", err.Error()}
}

func writeError(w http.ResponseWriter, err error) {
	f := asFailure(err)
	if f.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(f.status)
	_ = writeJSON(w, map[string]any{"error": f}) // it has nothing that cannot be encoded
}
