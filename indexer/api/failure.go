package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/mynah-indexer/mynah/indexer"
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
	return &failure{status: http.StatusBadRequest, Code: "bad_request", Message: fmt.Sprintf(format, args...)}
}

func notFound(format string, args ...any) error {
	return &failure{status: http.StatusNotFound, Code: "not_found", Message: fmt.Sprintf(format, args...)}
}

func forbidden(format string, args ...any) error {
	return &failure{status: http.StatusForbidden, Code: "forbidden", Message: fmt.Sprintf(format, args...)}
}

// knownErrors gives the status and code of the errors of other packages. The first that matches counts.
var knownErrors = []struct {
	cause  error
	status int
	code   string
}{
	{cause: query.ErrStatement, status: http.StatusBadRequest, code: "bad_statement"},
	{cause: query.ErrLimit, status: http.StatusUnprocessableEntity, code: "limit"},
	{cause: indexer.ErrCursor, status: http.StatusBadRequest, code: "bad_request"},
	{cause: indexer.ErrNoTable, status: http.StatusNotFound, code: "not_found"},
	{cause: indexer.ErrNotHeld, status: http.StatusRequestedRangeNotSatisfiable, code: "not_held"},
	{cause: snapshot.ErrFaulted, status: http.StatusConflict, code: "entity_faulted"},
	{cause: snapshot.ErrUnavailable, status: http.StatusServiceUnavailable, code: "entity_unavailable"},
	{cause: snapshot.ErrNoCopy, status: http.StatusBadGateway, code: "no_copy"},
	{cause: segment.ErrDamaged, status: http.StatusInternalServerError, code: "damaged"},
}

func asFailure(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}

	for _, known := range knownErrors {
		if errors.Is(err, known.cause) {
			return &failure{status: known.status, Code: known.code, Message: err.Error()}
		}
	}
	if errors.Is(err, segment.ErrNoDataset) {
		return &failure{status: http.StatusServiceUnavailable, Code: "empty", Message: "no block has been indexed yet"}
	}
	return &failure{status: http.StatusInternalServerError, Code: "internal", Message: err.Error()}
}

func writeError(w http.ResponseWriter, err error) {
	f := asFailure(err)
	if f.status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	_ = writeJSON(w, f.status, object{"error": f}) // Two strings always encode.
}
