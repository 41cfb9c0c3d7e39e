package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/query"
)

// maxBody leaves room for the longest statement with every byte escaped.
const maxBody = 4 * query.MaxStatement

// sqlRequest is what a client asks of /sql.
type sqlRequest struct {
	Statement string `json:"q"`
}

func (s *Server) sql(w http.ResponseWriter, r *http.Request) error {
	request, err := readSQLRequest(w, r)
	if err != nil {
		return err
	}
	if strings.TrimSpace(request.Statement) == "" {
		return badRequest("give a SELECT as ?q=, or as the body of a POST")
	}

	return s.reply(w, r, s.statements, func() (any, error) {
		return s.reader.Query(r.Context(), request.Statement)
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

	var request sqlRequest
	var form url.Values
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // A missing type is none of those below.
	switch {
	case mediaType == "multipart/form-data":
		form, err = parseMultipart(r, body)
	case formStart.Match(body):
		form, err = parseForm(string(body))
	case bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")):
		request, err = parseJSONRequest(body)
	default:
		request.Statement = string(body)
	}
	if err != nil {
		return sqlRequest{}, err
	}

	inURL, err := parseForm(r.URL.RawQuery)
	if err != nil {
		return sqlRequest{}, err
	}
	request.addFields(form)
	request.addFields(inURL)
	return request, nil
}

// addFields takes in the fields of a form or a URL, which count for more than what came before them.
func (q *sqlRequest) addFields(fields url.Values) {
	q.Statement = cmp.Or(fields.Get("q"), q.Statement)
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

func parseJSONRequest(body []byte) (sqlRequest, error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()

	var request sqlRequest
	if err := decoder.Decode(&request); err != nil {
		return request, badRequest(`a body in JSON is {"q": STATEMENT}: %v`, err)
	}
	return request, nil
}
