package ipfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mynah-indexer/mynah/indexer/env"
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
	// limit is the most bytes that an honest answer can have.
	limit uint64
	prove func(body []byte) (Document, error)
}

const (
	carType = "application/vnd.ipld.car"
	rawType = "application/vnd.ipld.raw"
	// framing is room for a CAR's directories, links and headers.
	framing = 4 << 20
)

var (
	errOverLimit = errors.New("the answer is over the limit")
	errMismatch  = errors.New("the answer is not the document")
)

// Fetch asks for a document as a plain file and, if that proves nothing, as blocks.
func (g Gateway) Fetch(ctx context.Context, name Name, maxBytes uint64) (Document, error) {
	// Such segments would lead out of /ipfs on the gateway.
	if slices.Contains(name.path(), "..") || slices.Contains(name.path(), ".") {
		return malformed("the path has . or .. in it"), nil
	}

	// An inlined or empty document is proven by its CID alone.
	if document, err := (blockSet{}).prove(ctx, name, maxBytes); err == nil {
		return document, nil
	}
	if len(name.path()) == 0 && matches(name.root, nil) {
		return proven(nil), nil
	}

	var reported error
	for _, f := range forms(ctx, name, maxBytes) {
		document, err := g.ask(ctx, name, f)
		if err == nil {
			return document, nil
		}
		if env.IsPermanent(err) && !env.IsMiss(err) {
			return Document{}, err
		}

		if reported == nil || isActionable(err) {
			reported = err
		}
		if !anotherFormMayHelp(err) {
			break
		}
	}
	return Document{}, reported
}

// forms lists the ways to ask for a name, the cheapest first.
func forms(ctx context.Context, name Name, maxBytes uint64) []form {
	fromCAR := func(body []byte) (Document, error) { return readCAR(body).prove(ctx, name, maxBytes) }
	wholeCAR := form{query: "format=car&dag-scope=entity", accept: carType, limit: maxBytes + maxBytes/8 + framing, prove: fromCAR}

	// A file's first block is enough to show that it is too large.
	if len(name.path()) > 0 {
		firstBlock := form{query: wholeCAR.query + "&entity-bytes=0:0", accept: carType, limit: framing, prove: fromCAR}
		return []form{wholeCAR, firstBlock}
	}
	rootBlock := form{query: "format=raw", accept: rawType, limit: framing, prove: func(body []byte) (Document, error) {
		return blockSet{blocks: map[string][]byte{string(name.root.Hash()): body}}.prove(ctx, name, maxBytes)
	}}

	plainFile := form{accept: "*/*", limit: maxBytes, prove: func(body []byte) (Document, error) {
		if !matches(name.root, body) {
			return Document{}, errMismatch
		}
		return proven(body), nil
	}}
	return []form{plainFile, wholeCAR, rootBlock}
}

// anotherFormMayHelp holds for an answer that proves nothing, but not for no answer or a busy gateway.
func anotherFormMayHelp(err error) bool {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status != http.StatusTooManyRequests && r.status < http.StatusBadGateway
	}
	return env.IsMiss(err) || errors.Is(err, errOverLimit) || errors.Is(err, errMismatch) || errors.Is(err, errUnproven)
}

// refusal is an answer with a status other than 2xx.
type refusal struct {
	status int
	// retryAfter is how long the gateway asks to be left alone, or zero.
	retryAfter time.Duration
	// redirect is the gateway that it sends us to, or empty.
	redirect string
}

func newRefusal(response *http.Response) *refusal {
	r := &refusal{status: response.StatusCode}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); err == nil {
		r.retryAfter = time.Duration(seconds) * time.Second
	}

	target, err := url.Parse(response.Header.Get("Location"))
	if err == nil && target.Host != "" && r.status/100 == 3 {
		// A gateway may serve each document from a subdomain of its own.
		host := target.Host
		if label, gateway, found := strings.Cut(host, ".ipfs."); found && len(label) > 40 {
			host = gateway
		}
		r.redirect = target.Scheme + "://" + host
	}
	return r
}

func (r *refusal) Error() string {
	if r.redirect != "" {
		return fmt.Sprintf("HTTP %d: it redirects to another host, which is not followed; add %s as a gateway", r.status, r.redirect)
	}
	return fmt.Sprint("HTTP ", r.status)
}

// isActionable reports whether an error says what to do next.
func isActionable(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && (r.redirect != "" || r.retryAfter > 0)
}

// URLAt returns where a gateway has the name, with more of a query if one is given.
func (n Name) URLAt(gateway, more string) string {
	base, query, _ := strings.Cut(strings.TrimSpace(gateway), "?")
	base = strings.TrimSuffix(strings.TrimRight(base, "/"), "/ipfs")
	query = strings.Trim(query+"&"+more, "&")
	return strings.TrimSuffix(base+n.urlPath()+"?"+query, "?")
}

func (g Gateway) ask(ctx context.Context, name Name, f form) (Document, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, name.URLAt(g.URL, f.query), nil)
	if err != nil {
		return Document{}, errors.New("the gateway's URL is not valid")
	}
	request.Header.Set("Accept", f.accept)
	request.Header.Set("User-Agent", "mynah")
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}

	// An http.Client would follow redirects, and quote the URL with its key in errors.
	response, err := g.Transport.RoundTrip(request)
	if err != nil {
		return Document{}, err
	}
	document, err := g.receive(response, f)

	// A recorder writes the exchange when its body is closed, and may fail then.
	if closeErr := response.Body.Close(); env.IsPermanent(closeErr) {
		return Document{}, closeErr
	}
	return document, err
}

func (g Gateway) receive(response *http.Response, f form) (Document, error) {
	if response.StatusCode/100 != 2 {
		// The page is read for the tape, and so that the connection can be used again.
		_, _ = io.CopyN(io.Discard, response.Body, 4096)
		return Document{}, newRefusal(response)
	}

	body := bytes.NewBuffer(spareBodies.Get())
	if _, err := body.ReadFrom(io.LimitReader(response.Body, int64(f.limit)+1)); err != nil {
		return Document{}, err
	}
	if uint64(body.Len()) > f.limit {
		g.Journal.Reject(response, errOverLimit.Error())
		return Document{}, errOverLimit
	}

	document, err := f.prove(body.Bytes())
	if err != nil {
		g.Journal.Reject(response, err.Error())
	}
	return document, err
}
