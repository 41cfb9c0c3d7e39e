package publish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/indexer/ipfs"
)

// ErrMismatch means that what arrived is not what was asked for.
var ErrMismatch = errors.New("it is not the tape that was asked for")

// patience is how long a transfer may move no byte.
const patience = 2 * time.Minute

// watched is a stream that puts off a deadline while it moves.
type watched struct {
	io.Reader
	deadline *time.Timer
	close    func() error
}

func (w watched) Read(p []byte) (int, error) {
	w.deadline.Reset(patience)
	return w.Reader.Read(p)
}

func (w watched) Close() error { return w.close() }

func send(ctx context.Context, method, target, contentType string, body io.Reader) (_ io.ReadCloser, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	deadline := time.AfterFunc(patience, func() { cancel(fmt.Errorf("nothing came for %s", patience)) })
	end := func() { deadline.Stop(); cancel(nil) }
	defer func() {
		if err != nil {
			end()
		}
	}()
	if body != nil {
		body = watched{body, deadline, func() error { return nil }}
	}
	request, err := http.NewRequestWithContext(ctx, method, target, body)
	if err != nil {
		return nil, errors.New("the URL is not valid")
	}
	if body != nil {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := http.DefaultClient.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err // the URL may hold a key
	} else if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("HTTP %d", response.StatusCode), response.Body.Close())
	}
	return watched{response.Body, deadline, func() error { defer end(); return response.Body.Close() }}, nil
}

// Request says which tape to bring.
type Request struct {
	// URLs are tried in turn.
	URLs []string
	// Name, if set, is its CID. Hash, if set, is its own hash or its file's SHA-256.
	Name     *ipfs.Name
	Hash     string
	MaxBytes uint64
}

// Fetch saves a tape at a path, unless no URL gives the right one, and returns its hash.
func Fetch(ctx context.Context, r Request, path string) (hash string, err error) {
	var failures []error
	for i, target := range r.URLs {
		var body io.ReadCloser
		if body, err = send(ctx, http.MethodGet, target, "", nil); err == nil {
			sum := sha256.New()
			err = save(path, io.TeeReader(io.LimitReader(body, int64(r.MaxBytes)+1), sum), func(file *os.File) (err error) {
				hash, err = r.check(file, fmt.Sprintf("%x", sum.Sum(nil)))
				return err
			})
			_ = body.Close() // it was only read
		}
		if err == nil {
			return hash, nil
		}
		failures = append(failures, fmt.Errorf("source %d: %w", i+1, err))
	}
	return "", errors.Join(failures...)
}

func (r Request) check(file *os.File, fileHash string) (string, error) {
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return "", err
	}
	if uint64(size) > r.MaxBytes {
		return "", fmt.Errorf("it is larger than %s; raise --max-size", humanize.IBytes(r.MaxBytes))
	} else if r.Name != nil && !r.Name.Names(file, size) {
		return "", fmt.Errorf("%w: its bytes do not give the CID, added as `ipfs add` does", ErrMismatch)
	}
	hash, err := intact(file.Name())
	if wanted := strings.TrimPrefix(strings.ToLower(r.Hash), "0x"); err != nil || wanted != "" && wanted != hash && wanted != fileHash {
		return "", fmt.Errorf("%w: %s", ErrMismatch, cmp.Or(err, fmt.Errorf("its hash is %s", hash)).Error())
	}
	return hash, nil
}
