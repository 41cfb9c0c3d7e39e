// Package publish hands a tape to others under its CID, and brings one back verified.
package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/tapes"
)

// Published names a tape.
type Published struct {
	CID  string `json:"cid"`
	Hash string `json:"hash"`
	// Path is where it now is.
	Path string `json:"path"`
}

// Destination keeps a file under its CID, and says where.
type Destination func(ctx context.Context, cid string, file *os.File) (string, error)

// intact checks every byte of a tape, and returns its hash.
func intact(path string) (string, error) {
	tape, err := tapes.Open(path)
	if err != nil {
		return "", err
	}
	defer tape.Close()
	if _, torn := tape.Size(); torn > 0 || tape.Len() == 0 {
		return "", fmt.Errorf("%w: %s stops inside a record; cut out a whole range with `mynah tape slice`", tapes.ErrDamaged, path)
	}
	return tape.Hash(), tape.Verify()
}

// Tape publishes the tape at a path.
func Tape(ctx context.Context, path string, to Destination) (p Published, err error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return p, fmt.Errorf("%s is %w here: make one file of a folder with `mynah tape slice`", path, tapes.ErrForeign)
	}
	if p.Hash, err = intact(path); err != nil {
		return p, err
	}
	file, err := os.Open(path)
	if err != nil {
		return p, err
	}
	defer file.Close()
	root, err := ipfs.AddFile(file)
	if err != nil {
		return p, err
	} else if _, err := file.Seek(0, io.SeekStart); err != nil {
		return p, err
	}
	p.CID = root.String()
	p.Path, err = to(ctx, p.CID, file)
	return p, err
}

// Folder is a destination whose ipfs/ any web server can offer as a gateway.
func Folder(dir string) Destination {
	return func(_ context.Context, cid string, file *os.File) (string, error) {
		path := filepath.Join(dir, "ipfs", cid)
		return path, save(path, file, func(*os.File) error { return nil })
	}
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
	if _, err = io.Copy(file, content); err == nil {
		err = check(file)
	}
	if err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// Node is a destination that adds and pins through Kubo's RPC API.
func Node(url string) Destination {
	return func(ctx context.Context, cid string, file *os.File) (string, error) {
		var framing strings.Builder
		form := multipart.NewWriter(&framing)
		_, _ = form.CreateFormFile("file", "tape") // a strings.Builder cannot fail
		start := framing.Len()
		_ = form.Close()
		body := io.MultiReader(strings.NewReader(framing.String()[:start]), file, strings.NewReader(framing.String()[start:]))
		target := strings.TrimSuffix(strings.TrimRight(url, "/"), "/api/v0") + "/api/v0/add?cid-version=0&raw-leaves=false&chunker=size-262144&pin=true&progress=false"
		answer, err := send(ctx, http.MethodPost, target, form.FormDataContentType(), body)
		if err != nil {
			return "", fmt.Errorf("the IPFS node: %w; give its RPC address, such as http://127.0.0.1:5001", err)
		}
		defer answer.Close()
		var added struct{ Hash string }
		if err := json.NewDecoder(io.LimitReader(answer, 1<<16)).Decode(&added); err != nil || added.Hash != cid {
			return "", fmt.Errorf("the IPFS node stored it as %.100q, not as %s", added.Hash, cid)
		}
		return "/ipfs/" + cid, nil
	}
}
