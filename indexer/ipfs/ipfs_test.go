package ipfs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ipfs/boxo/ipld/merkledag"
	unixfsio "github.com/ipfs/boxo/ipld/unixfs/io"
	"github.com/ipfs/go-cid"
	format "github.com/ipfs/go-ipld-format"
	"github.com/ipld/go-car/v2"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/env"
)

const someCID = "QmT78zSuBmuS4z925WZfrqQ1qHaJ56DQaTfyMUF7F8ff5o"

func named(text string) Name {
	name, _ := ParseName(text)
	return name
}

func TestNames(t *testing.T) {
	const v1 = "bafkreigh2akiscaildcqabsyg3dfr6chu3fgpregiymsck7e7aqa4s52zy"
	for text, want := range map[string]string{
		someCID: someCID, "ipfs://ipfs/" + someCID + "/": someCID, "/ipfs/" + v1 + "?x#y": v1, "https://host/a/ipfs/" + someCID + "/a%20b//c": someCID + "/a b/c",
		"https://" + v1 + ".ipfs.dweb.link/1.json": v1 + "/1.json", "https://gateway.ipfs.io/ipfs/" + someCID: someCID, "https://host/" + someCID: "", "Qm123": "", "": "",
	} {
		if name, ok := ParseName(text); ok != (want != "") || ok && name.String() != want {
			t.Errorf("%q: %q", text, name)
		}
	}
}

func TestWhatKuboAddsIsProvenAndNothingElse(t *testing.T) {
	url, _, ipfs := StartKubo(t)
	honest, dir := Gateway{url, http.DefaultTransport, env.NoJournal{}}, t.TempDir()
	for _, size := range []int{300, 1_200_000} {
		content := make([]byte, size)
		Must(rand.NewChaCha8([32]byte{}).Read(content))(t)
		Check(t, os.WriteFile(dir+"/a b.json", content, 0o644))
		for _, flags := range []string{"", "--cid-version=1", "--raw-leaves", "--chunker=size-1000", "--trickle --chunker=size-9000", "--hash=blake2b-256", "-w", "-w --cid-version=1"} {
			root := ipfs(append(strings.Fields("add -Q "+flags), dir+"/a b.json")...)
			name := named(root + map[bool]string{true: "/a b.json"}[strings.HasPrefix(flags, "-w")])
			if d, err := honest.Fetch(t.Context(), name, 2<<20); err != nil || d.Status != Stored || !bytes.Equal(d.Content, content) {
				t.Errorf("%d bytes, %q: %s %v", size, flags, d.Status, err)
			}
			if d, err := honest.Fetch(t.Context(), name, uint64(size-1)); err != nil || d.Status != TooLarge {
				t.Errorf("%d bytes, %q, over the limit: %s %v", size, flags, d.Status, err)
			}
			// One byte of the content is changed, in whatever form it comes.
			liar := honest
			liar.Transport = EditAnswers(http.DefaultTransport, func(_, answer string) string {
				return strings.Replace(answer, string(content[size-20:]), string(content[size-20:size-1])+"!", 1)
			})
			if d, err := liar.Fetch(t.Context(), name, 2<<20); err == nil {
				t.Errorf("%d bytes, %q: a changed byte gave %s", size, flags, d.Status)
			}
			if own, _, _ := Add(content); flags == "" && own.String() != root {
				t.Errorf("Add gives %s, and Kubo %s", own, root)
			}
		}
	}
	folder := ipfs("add", "-Q", "-r", dir)
	for text, want := range map[string]Status{folder: Malformed, "QmbFMke1KXqnYyBBWxB74N4c5SBnJMVAiMNRcGu6x1AwQH": Empty} {
		if d, err := honest.Fetch(t.Context(), named(text), 100); d.Status != want {
			t.Errorf("%s: %s %v", text, d.Status, err)
		}
	}
}

// wholeFile reads a file with boxo's own reader, which fails if a block is missing.
func wholeFile(set blockSet, root cid.Cid) ([]byte, error) {
	service := merkledag.NewReadOnlyDagService(getter{set})
	node, err := set.Get(context.Background(), root)
	if err != nil {
		return nil, err
	}
	reader, err := unixfsio.NewDagReader(context.Background(), node, service)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

type getter struct{ blockSet }

func (g getter) GetMany(ctx context.Context, cids []cid.Cid) <-chan *format.NodeOption {
	out := make(chan *format.NodeOption, len(cids))
	for _, c := range cids {
		node, err := g.Get(ctx, c)
		out <- &format.NodeOption{Node: node, Err: err}
	}
	close(out)
	return out
}

func TestEveryWholeFileInRealCARsIsProven(t *testing.T) {
	whole, broken := 0, 0
	for _, file := range Corpus(t, "ipfs-car/*.car") {
		data := ReadFile(t, file)
		set, reader := readCAR(data), Must(car.NewBlockReader(bytes.NewReader(data)))(t)
		for block, err := reader.Next(); err == nil; block, err = reader.Next() {
			name := named(block.Cid().String())
			want, readErr := wholeFile(set, block.Cid())
			d, err := set.prove(t.Context(), name, 1<<24)
			if (readErr == nil) != (err == nil && d.Status != Malformed) || readErr == nil && !bytes.Equal(d.Content, want) {
				t.Errorf("%s, %s: %s %v, but boxo says %v", filepath.Base(file), name, d.Status, err, readErr)
			}
			if err != nil {
				broken++
			} else if readErr == nil {
				whole++
			}
		}
		if strings.Contains(file, "hamt") {
			root := reader.Roots[0].String()
			if d := Must(set.prove(t.Context(), named(root+"/685.txt"), 1<<20))(t); d.Status != Stored || Must(set.prove(t.Context(), named(root+"/none"), 1<<20))(t).Status != Malformed {
				t.Errorf("a sharded directory gave %s", d.Status)
			}
		}
	}
	if t.Logf("%d whole, %d with a block missing", whole, broken); whole < 30 || broken == 0 {
		t.Error("too few")
	}
}

func TestAPathCannotLeadOutOfTheGateway(t *testing.T) {
	name, _ := ParseName("QmT78zSuBmuS4z925WZfrqQ1qHaJ56DQaTfyMUF7F8ff5o/%2e%2e/../debug/vars")
	gateway := Gateway{URL: "http://gateway", Transport: Transport(func(r *http.Request) (*http.Response, error) {
		t.Error("it asked for", r.URL)
		return nil, errors.New("refused")
	})}
	if document, err := gateway.Fetch(t.Context(), name, 100); document.Status != Malformed {
		t.Error(document, err)
	}
}
