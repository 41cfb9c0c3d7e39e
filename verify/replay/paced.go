package replay

import (
	"io"
	"net/http"
	"runtime"
	"sync"
)

// paced lets about as many answers be read at once as there are cores. A tape
// has no latency to hide, so more would only hold more records in memory.
type paced struct {
	next  http.RoundTripper
	slots chan struct{}
}

func newPaced(next http.RoundTripper) paced {
	return paced{next: next, slots: make(chan struct{}, runtime.GOMAXPROCS(0))}
}

func (p paced) RoundTrip(request *http.Request) (*http.Response, error) {
	p.slots <- struct{}{}
	release := sync.OnceFunc(func() { <-p.slots })

	response, err := p.next.RoundTrip(request)
	if err != nil {
		release()
		return nil, err
	}
	response.Body = releasing{ReadCloser: response.Body, release: release}
	return response, nil
}

// releasing is a body that frees its slot when it is closed.
type releasing struct {
	io.ReadCloser
	release func()
}

func (r releasing) Close() error {
	defer r.release()
	return r.ReadCloser.Close()
}
