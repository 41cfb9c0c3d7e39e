package sim

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing/iotest"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"
	"github.com/holiman/uint256"

	"github.com/mynah-indexer/mynah/harness/sim/qos"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
)

var (
	oracle         = common.HexToAddress("0x5b4293b4c0f36cb5d4448950830bc777759b6c4f")
	submitSelector = crypto.Keccak256([]byte("submitQoSPayload(bytes)"))[:4]
)

// document is a file that the chain names. It is made again whenever it is asked for.
type document struct {
	content func() []byte
	slow    bool
	// stalls is set until the gateway has broken off once in the middle of it.
	stalls atomic.Bool
}

// publish makes a document known to the gateway, and returns its CID.
func (c *Chain) publish(d *document) string {
	root, _, err := ipfs.Add(d.content())
	if err != nil {
		panic(err)
	}
	c.documents.LoadOrStore(root.String(), d)
	return root.String()
}

func (m *blockMaker) submit(sender int, reverted bool, payload string) {
	offset, length := uint256.NewInt(32).Bytes32(), uint256.NewInt(uint64(len(payload))).Bytes32()
	input := slices.Concat(submitSelector, offset[:], length[:], common.RightPadBytes([]byte(payload), (len(payload)+31)/32*32))
	m.actions = append(m.actions, action{sender: sender, to: oracle, input: input, reverted: reverted})
}

// postNote names a small document, often one that is odd in some way.
func (m *blockMaker) postNote() {
	element := fmt.Sprintf(`{"who":"%s", "n":%d,"delta":-%d.0,"fee":1.50e-%d,"ok":true,"text":"é\n%d","more":[{}]}`, m.address("holder", m.number), m.Uint64(), m.IntN(99), m.IntN(30), m.number)
	odd := []string{"", "[]", "\xff", element, "[" + element[:40], `[{"n":-1}]`, "[{},3]", `[{"n":"1e3","text":null}]`, "[" + strings.Repeat("{},", 30) + "{}]", strings.Repeat(" ", 3000)}
	content := "[" + strings.Repeat(element+",\n", m.IntN(4)) + element + "]"
	if m.IntN(2) == 0 {
		content = odd[m.IntN(len(odd))]
	}
	name := []string{"", "", "ipfs://", "https://gateway.invalid/ipfs/", "no "}[m.IntN(5)] + m.publish(&document{content: func() []byte { return []byte(content) }})
	m.submit(m.IntN(accounts), m.IntN(10) == 0, fmt.Sprintf(`{"topic":%q,"hash":%q}`, []string{"notes", "notes", "notes", "other"}[m.IntN(4)], name))
}

// feed places the QoS postings on the chain. Its senders are the first three accounts.
type feed struct {
	qos.Feed
	postings []qos.Posting
	cids     sync.Map // by position in postings
}

func newFeed(c Config) *feed {
	f := &feed{Feed: qos.Feed{Seed: c.Seed, Start: genesisTime, Days: int(max(1, (c.Blocks*blockTime+79200)/86400)), Scale: c.Scale, Oddities: true}}
	f.postings = f.Postings()
	return f
}

func (m *blockMaker) postFeed() {
	f := m.feed
	i, _ := slices.BinarySearchFunc(f.postings, Time(m.number-1)+1, func(p qos.Posting, at uint64) int { return int(int64(p.Time - at)) })
	for ; i < len(f.postings) && f.postings[i].Time <= Time(m.number); i++ {
		p := f.postings[i]
		name, known := f.cids.Load(i)
		if !known {
			d := &document{content: func() []byte { return f.Document(p) }, slow: f.Slow(p)}
			d.stalls.Store(f.Stalls(p))
			name, _ = f.cids.LoadOrStore(i, m.publish(d))
		}
		sender := slices.Index([]qos.Sender{qos.OldPublisher, qos.NewPublisher, qos.Stranger}, p.Sender)
		m.submit(sender, p.Reverted, fmt.Sprintf(`{"topic": %q, "hash": %q, "timestamp": %d}`, p.Topic, name, p.BucketEnd))
	}
}

func (n Node) serveDocument(request *http.Request) (*http.Response, error) {
	found, known := n.documents.Load(strings.TrimPrefix(request.URL.Path, "/ipfs/"))
	format := request.URL.Query().Get("format")
	if !known || format == "car" {
		return Respond(request, http.StatusNotFound, []byte("no such document in this form")), nil
	}
	d := found.(*document)
	if d.slow {
		select {
		case <-time.After(n.Slow):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
	}
	content, status := d.content(), http.StatusOK
	if format == "raw" {
		_, content, _ = ipfs.Add(content) // it has been added before
	} else if len(content) == 0 {
		status = http.StatusNoContent
	}
	response := Respond(request, status, content)
	if d.stalls.Swap(false) {
		response.Body = io.NopCloser(io.MultiReader(bytes.NewReader(content[:min(len(content)/2, 256<<10)]), iotest.ErrReader(os.ErrDeadlineExceeded)))
	}
	return response, nil
}
