package publish_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/internal/publish"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/tapes"
)

// tapeOfSize writes a tape that holds one document of random bytes.
func tapeOfSize(t *testing.T, size int) string {
	document := make([]byte, size)
	Must(rand.NewChaCha8([32]byte{}).Read(document))(t)

	path := filepath.Join(t.TempDir(), "t.tape")
	recorder := Must(tapes.Append(path))(t)
	Check(t, recorder.Begin(tapes.Begin{}, nil))
	client := http.Client{Transport: recorder.Transport(Transport(func(r *http.Request) (*http.Response, error) {
		return sim.Respond(r, http.StatusOK, document), nil
	}))}
	response := Must(client.Get("http://gateway/ipfs/x"))(t)
	Must(new(bytes.Buffer).ReadFrom(response.Body))(t)
	Check(t, errors.Join(response.Body.Close(), recorder.End(tapes.End{}), recorder.Close()))
	return path
}

// Only a file of more than 174 chunks shows how many links a node puts in a block.
func TestALargeTapeKeepsItsCIDOnANodeWithThe2025Profile(t *testing.T) {
	if os.Getenv("MYNAH_FULL_SIZE") == "" {
		t.Skip("MYNAH_FULL_SIZE is not set")
	}
	_, rpc, kubo := StartKubo(t, "unixfs-v1-2025")
	tape := tapeOfSize(t, 176*256<<10)

	published := Must(publish.Tape(t.Context(), tape, publish.Node(rpc, http.DefaultTransport)))(t)
	if pins := kubo("pin", "ls", "--type", "recursive"); !strings.Contains(pins, published.CID) {
		t.Errorf("%s is not among the pins: %s", published.CID, pins)
	}
}

func TestOnlyTheRightTapeIsKept(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	published := Must(publish.Tape(t.Context(), tapeOfSize(t, 1000), publish.Folder(dir)))(t)
	name, _ := ipfs.ParseName(published.CID)
	right, other := "file:///ipfs/"+published.CID, "file:///other"
	Check(t, os.Rename(tapeOfSize(t, 1001), filepath.Join(dir, "other")))

	for i, c := range []struct {
		request publish.Request
		want    error
	}{
		{publish.Request{URLs: []string{other, right}, Name: &name, MaxBytes: 1 << 20}, nil},
		{publish.Request{URLs: []string{right}, Hash: "0x" + strings.ToUpper(published.Hash), MaxBytes: 1 << 20}, nil},
		{publish.Request{URLs: []string{other}, Name: &name, MaxBytes: 1 << 20}, publish.ErrMismatch},
		{publish.Request{URLs: []string{other}, Hash: published.Hash, MaxBytes: 1 << 20}, publish.ErrMismatch},
		{publish.Request{URLs: []string{right}, Name: &name, MaxBytes: 1000}, publish.ErrTooLarge},
	} {
		c.request.Transport = http.NewFileTransport(http.Dir(dir))
		into := t.TempDir()
		_, err := publish.Fetch(t.Context(), c.request, filepath.Join(into, "t.tape"))
		kept := len(Must(os.ReadDir(into))(t)) > 0
		if !errors.Is(err, c.want) || kept != (c.want == nil) {
			t.Errorf("case %d: %v, and a file was kept: %t", i, err, kept)
		}
	}
}
