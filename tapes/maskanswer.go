package tapes

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
)

// Transport returns an http.RoundTripper that masks what comes back from next:
// errors, headers, error pages, and all of a JSON-RPC or GraphQL answer but its
// results and ids. Any other answer under a 2xx status is a document, and passes as it is.
//
// It masks what has been learnt, and does not learn from the requests itself.
func (s *Secrets) Transport(next http.RoundTripper) http.RoundTripper {
	return maskingTransport{secrets: s, next: next}
}

type maskingTransport struct {
	secrets *Secrets
	next    http.RoundTripper
}

func (m maskingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := m.next.RoundTrip(request)
	if err != nil {
		return nil, m.secrets.maskError(err)
	}
	if m.secrets.isEmpty() {
		return response, nil
	}

	response.Status = m.secrets.maskString(response.Status)
	for name, values := range response.Header {
		for i, value := range values {
			values[i] = m.secrets.maskHeader(name, value)
		}
	}

	asked := copyOfBody(request)
	if !isDocument(asked, response.StatusCode) {
		response.Body = m.secrets.maskAnswer(asked, response.StatusCode, response.Body)
	}
	return response, nil
}

// copyOfBody returns nil for a request that has no body, or one that can be read only once.
func copyOfBody(request *http.Request) []byte {
	if request.GetBody == nil {
		return nil
	}
	body, err := request.GetBody()
	if err != nil {
		return nil
	}
	defer body.Close()

	text, _ := io.ReadAll(body) // It is read from memory.
	return text
}

// maskHeader spares what a client acts on: a number, such as a length or a wait, and a media type.
func (s *Secrets) maskHeader(name, value string) string {
	if smallNumber.MatchString(value) {
		return value
	}
	if mediaType, parameters, found := strings.Cut(value, ";"); name == "Content-Type" {
		if !found {
			return mediaType
		}
		return mediaType + ";" + s.maskString(parameters)
	}
	return s.maskString(value)
}

// maskedError has another error's meaning, such as a timeout, without its words.
type maskedError struct {
	text  string
	cause error
}

func (e *maskedError) Error() string { return e.text }
func (e *maskedError) Unwrap() error { return e.cause }

func (s *Secrets) maskError(err error) error {
	text := s.maskString(err.Error())
	if text == err.Error() {
		return err
	}
	return &maskedError{text: text, cause: err}
}

// payloadName returns the member that holds the data in an answer to a request,
// or "" if the request is neither JSON-RPC nor GraphQL.
func payloadName(request []byte) string {
	request = bytes.TrimSpace(request)
	if bytes.HasPrefix(request, []byte("[")) {
		request = firstElement(request)
	}
	if _, method := member(request, "method"); method != nil {
		return `"result"`
	}
	if _, query := member(request, "query"); query != nil {
		return `"data"`
	}
	return ""
}

func isDocument(request []byte, status int) bool {
	return status/100 == 2 && payloadName(request) == ""
}

// maskAnswer returns a body of the same length, with the keys outside its results and ids masked.
func (s *Secrets) maskAnswer(request []byte, status int, body io.ReadCloser) io.ReadCloser {
	m := &maskedAnswer{secrets: s, request: request, body: body}
	m.in = bufio.NewReaderSize(&firstError{source: body}, 16<<10)
	if status/100 == 2 {
		m.payload = payloadName(request)
	}
	return m
}

// maskedAnswer masks an answer as it streams in. It takes turns between two
// modes. A result or an id is copied through as it comes, however large it is.
// Everything else is held back until the next such value begins, and masked as
// a whole, so that a key cannot slip through in two reads.
type maskedAnswer struct {
	secrets *Secrets
	request []byte
	// payload is the quoted name of the member to copy through, if there is one.
	payload string

	body io.Closer
	in   *bufio.Reader
	err  error

	position jsonPosition
	// replyDepth is how deep the members of a reply lie: 1, or 2 in a batch.
	// It is 0 before the first byte, and notJSON for a page.
	replyDepth int
	// isRPC says that a member has shown the answer to be JSON-RPC.
	isRPC   bool
	copying bool

	held, ready []byte
}

const (
	notJSON = -1
	// maxHeld bounds the memory that a huge error page takes. When it is reached,
	// heldTail bytes stay behind, which is more than a key takes even with escapes.
	maxHeld  = 256 << 10
	heldTail = 16 << 10
)

func (m *maskedAnswer) Close() error { return m.body.Close() }

func (m *maskedAnswer) Read(p []byte) (int, error) {
	for len(m.ready) == 0 && !m.copying && m.err == nil {
		m.holdBack()
	}

	switch {
	case len(m.ready) > 0:
		n := copy(p, m.ready)
		m.ready = m.ready[n:]
		return n, nil
	case m.copying:
		return m.copyThrough(p)
	}
	return 0, m.err
}

// holdBack reads up to the next value that must not be touched, and makes what it has read ready.
func (m *maskedAnswer) holdBack() {
	for len(m.held) < maxHeld && !m.copying {
		c, err := m.in.ReadByte()
		if err != nil {
			m.err = m.secrets.maskError(err)
			break
		}
		m.held = append(m.held, c)
		m.noteStart(c)
		m.position.step(c)

		if c == ':' && !m.position.inString && m.position.depth == m.replyDepth {
			m.copying = m.atKeptValue()
		}
	}

	m.ready = m.secrets.Mask(m.held)
	m.held = nil
	if len(m.ready) >= maxHeld && !m.copying && m.err == nil {
		cut := len(m.ready) - heldTail
		m.held = bytes.Clone(m.ready[cut:])
		m.ready = m.ready[:cut]
	}
}

// noteStart learns from the answer's first byte what shape it has.
func (m *maskedAnswer) noteStart(c byte) {
	switch {
	case m.replyDepth != 0 || c <= ' ':
	case c == '{':
		m.replyDepth = 1
	case c == '[':
		m.replyDepth = 2
	default:
		m.replyDepth = notJSON
	}
}

// atKeptValue is called after the colon of a reply's member. It reports whether
// the value must be copied through. Numbers need not be, since Mask spares them.
func (m *maskedAnswer) atKeptValue() bool {
	before := bytes.TrimRight(m.held, spaces+":")
	isID := bytes.HasSuffix(before, []byte(`"id"`))
	isPayload := m.payload != "" && bytes.HasSuffix(before, []byte(m.payload))
	m.isRPC = m.isRPC || isID || bytes.HasSuffix(before, []byte(`"jsonrpc"`))
	if !isID && !isPayload {
		return false
	}

	ahead, _ := m.in.Peek(256) // An error comes again at the next read.
	value := bytes.TrimLeft(ahead, spaces)
	var kept bool
	switch {
	case len(value) == 0:
	case isID:
		// An error page may have a member of this name too, with the key in it.
		kept = value[0] == '"' && bytes.Contains(m.request, bytes.Trim(value[:stringEnd(value, 0)], `"`))
	case value[0] == '"':
		// Some services that are not JSON-RPC give their refusal as the result.
		kept = m.isRPC || bytes.HasPrefix(value, []byte(`"0x`))
	default:
		kept = value[0] == '{' || value[0] == '['
	}

	if kept {
		gap := ahead[:len(ahead)-len(value)]
		m.held = append(m.held, gap...)
		_, _ = m.in.Discard(len(gap)) // These bytes are in the buffer.
	}
	return kept
}

func (m *maskedAnswer) copyThrough(p []byte) (int, error) {
	if _, err := m.in.Peek(1); err != nil {
		return 0, m.secrets.maskError(err)
	}
	chunk, _ := m.in.Peek(min(len(p), m.in.Buffered())) // These bytes are in the buffer.

	n, ended := m.position.skipValue(chunk, m.replyDepth)
	m.copying = !ended
	return m.in.Read(p[:n])
}

// jsonPosition follows the nesting of JSON text that comes in pieces.
type jsonPosition struct {
	depth             int
	inString, escaped bool
}

func (j *jsonPosition) step(c byte) {
	switch {
	case j.escaped:
		j.escaped = false
	case c == '"':
		j.inString = !j.inString
	case j.inString:
		j.escaped = c == '\\'
	case c == '{' || c == '[':
		j.depth++
	case c == '}' || c == ']':
		j.depth--
	}
}

// skipValue steps through a piece of a string, object or array that began at
// the given depth. It returns how many bytes belong to it, and whether it has ended.
func (j *jsonPosition) skipValue(chunk []byte, depth int) (n int, ended bool) {
	hasEscapes := j.escaped || bytes.IndexByte(chunk, '\\') >= 0
	for i := 0; i < len(chunk); i++ {
		if j.inString && !hasEscapes {
			rest := bytes.IndexByte(chunk[i:], '"')
			if rest < 0 {
				break
			}
			i += rest
		}

		j.step(chunk[i])
		if !j.inString && j.depth == depth {
			return i + 1, true
		}
	}
	return len(chunk), false
}

// firstError repeats a reader's first error, which bufio.Reader's Peek would otherwise use up.
type firstError struct {
	source io.Reader
	err    error
}

func (f *firstError) Read(p []byte) (n int, err error) {
	if f.err == nil {
		n, f.err = f.source.Read(p)
	}
	return n, f.err
}
