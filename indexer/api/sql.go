package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/query"
)

// maxBody leaves room for the longest statement with every byte escaped.
const maxBody = 4 * query.MaxStatement

// sqlRequest is what a client asks of /sql.
type sqlRequest struct {
	statement string
	params    map[string]string
}

func (s *Server) sql(w http.ResponseWriter, r *http.Request) error {
	request, err := readSQLRequest(w, r)
	if err != nil {
		return err
	}
	if strings.TrimSpace(request.statement) == "" {
		return badRequest("give a SELECT as ?q=, or as the body of a POST")
	}

	// In a fixed order, the same request finds its answer in the cache.
	var params []query.Param
	for _, name := range slices.Sorted(maps.Keys(request.params)) {
		params = append(params, query.Param{Name: name, Value: request.params[name]})
	}

	return s.reply(w, r, s.statements, func() (any, error) {
		return s.reader.Query(r.Context(), request.statement, params...)
	})
}

// formStart matches the start of a form. No statement starts like this.
var formStart = regexp.MustCompile(`^[\w.-]+=`)

// readSQLRequest tells the kinds of body apart by their text, because curl
// calls every body a form, and a browser calls every string plain text.
func readSQLRequest(w http.ResponseWriter, r *http.Request) (sqlRequest, error) {
	body, err := readBody(w, r)
	if err != nil {
		return sqlRequest{}, err
	}

	request := sqlRequest{params: map[string]string{}}
	var form url.Values
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // A missing type is none of those below.
	switch {
	case mediaType == "multipart/form-data":
		form, err = parseMultipart(r, body)
	case formStart.Match(body):
		form, err = parseForm(string(body))
	case bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")):
		err = request.addJSON(body)
	default:
		request.statement = string(body)
	}
	if err != nil {
		return sqlRequest{}, err
	}

	inURL, err := parseForm(r.URL.RawQuery)
	if err != nil {
		return sqlRequest{}, err
	}
	err = cmp.Or(request.addFields(form), request.addFields(inURL))
	return request, err
}

// addFields takes in the fields of a form or a URL. Its statement replaces any that came before.
func (q *sqlRequest) addFields(fields url.Values) error {
	q.statement = cmp.Or(fields.Get("q"), q.statement)

	for field, values := range fields {
		name, isParam := strings.CutPrefix(field, "param_")
		if !isParam {
			continue
		}
		if _, exists := q.params[name]; exists || len(values) > 1 {
			return badRequest("the parameter %.100q is given twice", name)
		}
		q.params[name] = values[0]
	}
	return nil
}

// addJSON takes in a body whose params are an object, or an array for $1, $2 and so on.
func (q *sqlRequest) addJSON(body []byte) error {
	// A number keeps all its digits.
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()

	var fields struct {
		Q      string `json:"q"`
		Params any    `json:"params"`
	}
	if err := decoder.Decode(&fields); err != nil {
		return badRequest(`a body in JSON is {"q": STATEMENT, "params": {NAME: VALUE}}: %v`, err)
	}
	q.statement = fields.Q

	named := object{}
	switch params := fields.Params.(type) {
	case nil:
	case object:
		named = params
	case []any:
		for i, value := range params {
			named[strconv.Itoa(i+1)] = value
		}
	default:
		return badRequest("params is an object or an array")
	}

	for name, value := range named {
		switch value.(type) {
		case string, json.Number, bool:
			q.params[name] = fmt.Sprint(value)
		default:
			return badRequest("the parameter %.100q must be a string, a number or a bool", name)
		}
	}
	return nil
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	// Not every writer has deadlines.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(transferTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	_ = control.SetReadDeadline(time.Time{})

	if err != nil {
		return nil, badRequest("cannot read the statement, which may have up to 1 MiB: %v", err)
	}
	return bytes.TrimPrefix(body, []byte("\uFEFF")), nil
}

// parseForm reads a form, whose semicolons need no escaping. A stray ampersand
// is refused, since it would cut the statement short in silence.
func parseForm(text string) (url.Values, error) {
	for field := range strings.SplitSeq(text, "&") {
		if field != "" && !formStart.MatchString(field) {
			return nil, badRequest("%.40q is not a field of a form; in a statement, write & as %%26", field)
		}
	}

	form, err := url.ParseQuery(strings.ReplaceAll(text, ";", "%3B"))
	if err != nil {
		return nil, badRequest("cannot read the form: %v; in a statement, write %% as %%25", err)
	}
	return form, nil
}

func parseMultipart(r *http.Request, body []byte) (url.Values, error) {
	r.Body = io.NopCloser(bytes.NewReader(body))
	if err := r.ParseMultipartForm(maxBody); err != nil {
		return nil, badRequest("cannot read the form: %v", err)
	}
	return r.MultipartForm.Value, nil
}
