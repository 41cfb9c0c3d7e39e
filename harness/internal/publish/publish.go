// Package publish hands a tape to others under its CID, and brings one back verified.
//
// A tape has one CID wherever it is published: the one that `ipfs add` gives with
// its classic settings. No tape leaves, and none is kept on arrival, unless every
// byte of it has been checked.
package publish

import (
	"context"
	"encoding/json"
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
func Tape(ctx context.Context, path string, to Destination) (Published, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return Published{}, fmt.Errorf("%s is %w here: make one file of a folder with `mynah tape slice`", path, tapes.ErrForeign)
	}
	hash, err := intact(path)
	if err != nil {
		return Published{}, err
	}

	file, err := os.Open(path)
	if err != nil {
		return Published{}, err
	}
	defer file.Close()

	root, err := ipfs.AddFile(file)
	if err != nil {
		return Published{}, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return Published{}, err
	}

	where, err := to(ctx, root.String(), file)
	return Published{CID: root.String(), Hash: hash, Path: where}, err
}

// Folder is a destination whose ipfs/ any web server can offer as a gateway.
func Folder(dir string) Destination {
	return func(_ context.Context, cid string, file *os.File) (string, error) {
		path := filepath.Join(dir, "ipfs", cid)
		return path, save(path, file, func(*os.File) error { return nil })
	}
}

// classicSettings spells out every setting that shapes a file's CID. A node would
// take any that is left out from its own profile, such as unixfs-v1-2025.
const classicSettings = "cid-version=0&hash=sha2-256&raw-leaves=false&chunker=size-262144&max-file-links=174&trickle=false"

// Node is a destination that adds and pins through Kubo's RPC API.
func Node(url string, transport http.RoundTripper) Destination {
	url = strings.TrimSuffix(strings.TrimRight(url, "/"), "/api/v0") + "/api/v0/add?pin=true&progress=false&" + classicSettings

	return func(ctx context.Context, cid string, file *os.File) (string, error) {
		add := transfer{transport: transport, url: url}
		add.upload, add.contentType = asForm(file)

		var added struct{ Hash string }
		err := add.run(ctx, func(answer io.Reader) error {
			return json.NewDecoder(io.LimitReader(answer, 1<<16)).Decode(&added)
		})
		if err != nil {
			return "", fmt.Errorf("the IPFS node: %w; give its RPC address, such as http://127.0.0.1:5001", err)
		}
		if added.Hash != cid {
			return "", fmt.Errorf("the IPFS node stored it as %.100q, not as %s", added.Hash, cid)
		}
		return "/ipfs/" + cid, nil
	}
}

// asForm wraps a file in a multipart form without reading it into memory.
func asForm(file io.Reader) (body io.Reader, contentType string) {
	var framing strings.Builder
	form := multipart.NewWriter(&framing)
	_, _ = form.CreateFormFile("file", "tape") // A strings.Builder cannot fail.
	opening := framing.String()
	_ = form.Close()
	closing := framing.String()[len(opening):]

	return io.MultiReader(strings.NewReader(opening), file, strings.NewReader(closing)), form.FormDataContentType()
}
