package testkit

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing/iotest"
)

// Transport is a function as an http.RoundTripper.
type Transport func(*http.Request) (*http.Response, error)

func (f Transport) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// RequestBody returns a request's body and leaves it readable. If the body
// cannot be read to its end, the next reader meets the same error.
func RequestBody(request *http.Request) string {
	if request.Body == nil {
		return ""
	}

	body, err := io.ReadAll(request.Body)
	var again io.Reader = bytes.NewReader(body)
	if err != nil {
		again = io.MultiReader(again, iotest.ErrReader(err))
	}
	request.Body = io.NopCloser(again)
	return string(body)
}

// EditAnswers passes each answer's body through a function.
func EditAnswers(next http.RoundTripper, edit func(request, answer string) string) Transport {
	return func(request *http.Request) (*http.Response, error) {
		asked := RequestBody(request)
		response, err := next.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()

		answer, err := io.ReadAll(response.Body)
		edited := *response
		edited.Body = io.NopCloser(strings.NewReader(edit(asked, string(answer))))
		edited.ContentLength = -1
		return &edited, err
	}
}
