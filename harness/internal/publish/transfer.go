package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

// stallLimit is how long a transfer may move no byte. A tape may be large, so the whole has no limit.
const stallLimit = 2 * time.Minute

// watchedReader puts off a deadline for as long as it is read.
type watchedReader struct {
	source   io.Reader
	deadline *time.Timer
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.deadline.Reset(stallLimit)
	return w.source.Read(p)
}

// transfer is one HTTP request. It is a GET unless it has an upload.
type transfer struct {
	transport   http.RoundTripper
	url         string
	upload      io.Reader
	contentType string
}

// run sends the request, and passes the body of an answer under HTTP 200 to receive.
func (t transfer) run(ctx context.Context, receive func(io.Reader) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	deadline := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("nothing came for %s", stallLimit)) })
	defer deadline.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.url, nil)
	if err != nil {
		return errors.New("the URL is not valid")
	}
	if t.upload != nil {
		request.Method = http.MethodPost
		request.Body = io.NopCloser(watchedReader{source: t.upload, deadline: deadline})
		request.Header.Set("Content-Type", t.contentType)
	}

	response, err := t.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return receive(watchedReader{source: response.Body, deadline: deadline})
}

// save gives a file its name only once it is whole and has passed a check.
func save(path string, content io.Reader, check func(*os.File) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	if err := check(file); err != nil {
		return err
	}
	if err := errors.Join(file.Chmod(0o644), file.Sync()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
