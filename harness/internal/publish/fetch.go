package publish

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/indexer/ipfs"
)

var (
	// ErrMismatch means that what arrived is not what was asked for.
	ErrMismatch = errors.New("it is not the tape that was asked for")
	// ErrTooLarge means that what arrived is over Request.MaxBytes.
	ErrTooLarge = errors.New("it is too large")
)

// Request says which tape to bring.
type Request struct {
	// URLs are tried in turn.
	URLs      []string
	Transport http.RoundTripper
	// Name, if set, is its CID. Hash, if set, is its own hash or its file's SHA-256.
	Name     *ipfs.Name
	Hash     string
	MaxBytes uint64
}

// Fetch saves a tape at a path, unless no URL gives the right one, and returns its hash.
func Fetch(ctx context.Context, r Request, path string) (hash string, err error) {
	var failures []error
	for i, url := range r.URLs {
		hash, err := r.fetchFrom(ctx, url, path)
		if err == nil {
			return hash, nil
		}
		failures = append(failures, fmt.Errorf("source %d: %w", i+1, err))
	}
	return "", errors.Join(failures...)
}

func (r Request) fetchFrom(ctx context.Context, url, path string) (hash string, err error) {
	fileHash := sha256.New()
	check := func(file *os.File) (err error) {
		hash, err = r.check(file, hex.EncodeToString(fileHash.Sum(nil)))
		return err
	}

	err = transfer{transport: r.Transport, url: url}.run(ctx, func(body io.Reader) error {
		limited := io.LimitReader(body, int64(r.MaxBytes)+1)
		return save(path, io.TeeReader(limited, fileHash), check)
	})
	return hash, err
}

// check holds a file that has just been written against the request, and returns the tape's hash.
func (r Request) check(file *os.File, fileHash string) (string, error) {
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return "", err
	}
	if uint64(size) > r.MaxBytes {
		return "", fmt.Errorf("%w: the limit is %s", ErrTooLarge, humanize.IBytes(r.MaxBytes))
	}
	if r.Name != nil && !r.Name.Names(file, size) {
		return "", fmt.Errorf("%w: its bytes do not give the CID, added as `ipfs add` does", ErrMismatch)
	}

	hash, err := intact(file.Name())
	if err != nil {
		// The cause is not wrapped, since the fault is the source's and not that of a tape that the user has.
		return "", fmt.Errorf("%w: %s", ErrMismatch, err.Error())
	}
	wanted := strings.TrimPrefix(strings.ToLower(r.Hash), "0x")
	if wanted != "" && wanted != hash && wanted != fileHash {
		return "", fmt.Errorf("%w: its hash is %s", ErrMismatch, hash)
	}
	return hash, nil
}
