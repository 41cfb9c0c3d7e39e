package endpoint

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
)

const maxRedirects = 10

// redirects follows the redirects that are allowed, and returns any other as the answer.
type redirects struct {
	next    http.RoundTripper
	allowed func(first *http.Request, target *url.URL) bool
}

func (r redirects) RoundTrip(request *http.Request) (*http.Response, error) {
	client := http.Client{Transport: r.next, CheckRedirect: func(to *http.Request, via []*http.Request) error {
		if len(via) > maxRedirects || !r.allowed(request, to.URL) {
			return http.ErrUseLastResponse
		}
		// The client names the last URL, with any key in it, as the referrer.
		to.Header.Del("Referer")
		return nil
	}}

	response, err := client.Do(request)
	if err != nil {
		return nil, WithoutURL(err)
	}

	// A client above must not follow what was refused here, so it is told only where the redirect leads.
	if target, err := response.Location(); err == nil {
		response.Header.Set("Location", target.Scheme+"://"+target.Host)
	}
	return response, nil
}

// staysWithGateway allows a gateway to send a request for a document on to one of
// its own subdomains. A call to a node is never sent on.
func staysWithGateway(first *http.Request, target *url.URL) bool {
	home := first.URL
	return first.Method == http.MethodGet && target.Scheme == home.Scheme && strings.HasSuffix("."+target.Host, "."+home.Host)
}

// staysSecure allows any redirect but one from HTTPS to HTTP.
func staysSecure(first *http.Request, target *url.URL) bool {
	return first.URL.Scheme != "https" || target.Scheme == "https"
}

// WithoutURL returns an http.Client's error without the URL that it quotes, which may hold a key.
func WithoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
