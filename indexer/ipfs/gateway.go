package ipfs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/spare"
)

// Gateway is one HTTP gateway.
type Gateway struct {
	// URL may end in /ipfs or not.
	URL       string
	Transport http.RoundTripper
	Journal   env.Journal
}

// form is a way to ask for a document, and to prove the answer.
type form struct {
	query, accept string
	limit         uint64
	prove         func(body []byte) (Document, error)
}

const (
	carType = "application/vnd.ipld.car"
	// framing is room for a CAR's directories, links and headers.
	framing = 4 << 20
)

var (
	errOverLimit = errors.New("the answer is over the limit")
	errMismatch  = errors.New("the answer is not the document")
)

// Fetch asks for a document as a plain file and, if that proves nothing, as blocks.
func (g Gateway) Fetch(ctx context.Context, name Name, maxBytes uint64) (Document, error) {
	if slices.Contains(name.path(), "..") || slices.Contains(name.path(), ".") { // they would lead out of /ipfs on the gateway
		return malformed("the path has . or .. in it"), nil
	}
	// An inlined or empty document is proven by its CID alone.
	if document, err := (blockSet{}).prove(ctx, name, maxBytes); err == nil {
		return document, nil
	} else if len(name.path()) == 0 && matches(name.root, nil) {
		return proven(nil), nil
	}
	fromCAR := func(body []byte) (Document, error) { return readCAR(body).prove(ctx, name, maxBytes) }
	forms := []form{
		{"format=car&dag-scope=entity", carType, maxBytes + maxBytes/8 + framing, fromCAR},
		{"format=car&dag-scope=entity&entity-bytes=0:0", carType, framing, fromCAR}, // enough to show a file too large
	}
	if len(name.path()) == 0 {
		file := form{"", "*/*", maxBytes, func(body []byte) (Document, error) {
			if !matches(name.root, body) {
				return Document{}, errMismatch
			}
			return proven(body), nil
		}}
		forms = []form{file, forms[0], {"format=raw", "application/vnd.ipld.raw", framing, func(body []byte) (Document, error) {
			return blockSet{blocks: map[string][]byte{string(name.root.Hash()): body}}.prove(ctx, name, maxBytes)
		}}}
	}
	var first error
	for _, f := range forms {
		document, err := g.ask(ctx, name, f)
		if err == nil {
			return document, nil
		}
		// Another form helps against an answer that proves nothing, not against no answer.
		_, refused := errors.AsType[statusError](err)
		if first = cmp.Or(first, err); env.IsPermanent(err) && !env.IsMiss(err) {
			return Document{}, err
		} else if !refused && !env.IsMiss(err) && !errors.Is(err, errOverLimit) && !errors.Is(err, errMismatch) && !errors.Is(err, errUnproven) || isBusy(err) {
			break
		}
	}
	return Document{}, first
}

type statusError int

func (s statusError) Error() string { return fmt.Sprint("HTTP ", int(s)) }

func isBusy(err error) bool {
	status, _ := errors.AsType[statusError](err)
	return status == http.StatusTooManyRequests || status >= http.StatusBadGateway
}

var spareBodies = make(spare.List[[]byte], 8)

// Release gives up a document's memory for reuse.
func (d Document) Release() {
	if cap(d.Content) >= 64<<10 && cap(d.Content) <= 4<<20 {
		spareBodies.Put(d.Content[:0])
	}
}

// URLAt returns where a gateway has the name, with more of a query if one is given.
func (n Name) URLAt(gateway, more string) string {
	base, query, _ := strings.Cut(strings.TrimSpace(gateway), "?")
	return strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base, "/"), "/ipfs")+n.urlPath()+"?"+strings.Trim(query+"&"+more, "&"), "?")
}

func (g Gateway) ask(ctx context.Context, name Name, f form) (document Document, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, name.URLAt(g.URL, f.query), nil)
	if err != nil {
		return document, errors.New("the gateway's URL is not valid")
	}
	request.Header.Set("Accept", f.accept)
	request.Header.Set("User-Agent", "mynah")
	client := http.Client{Transport: g.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return document, withURL.Err // the URL may hold a key
	}
	defer func() {
		if closeErr := response.Body.Close(); env.IsPermanent(closeErr) {
			err = closeErr
		}
	}()
	if response.StatusCode/100 != 2 {
		_, _ = io.CopyN(io.Discard, response.Body, 4096) // for the tape, and to reuse the connection
		return document, statusError(response.StatusCode)
	}
	body := bytes.NewBuffer(spareBodies.Get())
	if _, err := body.ReadFrom(io.LimitReader(response.Body, int64(f.limit)+1)); err != nil {
		return document, err
	}
	if err = errOverLimit; uint64(body.Len()) <= f.limit {
		document, err = f.prove(body.Bytes())
	}
	if err != nil {
		g.Journal.Reject(response, err.Error())
	}
	return document, err
}

// FollowRedirects follows a gateway to its own host and subdomains, and nowhere else.
// It belongs below any recorder, so that a tape knows a document by its CID.
func FollowRedirects(next http.RoundTripper) http.RoundTripper { return redirects{next} }

type redirects struct{ next http.RoundTripper }

func (r redirects) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		return r.next.RoundTrip(request)
	}
	client := http.Client{Transport: r.next, CheckRedirect: func(to *http.Request, via []*http.Request) error {
		if home := request.URL; len(via) > 3 || to.URL.Scheme != home.Scheme || !strings.HasSuffix("."+to.URL.Host, "."+home.Host) {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err
	}
	return response, err
}
