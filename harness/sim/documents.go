package sim

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"testing/iotest"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/crypto"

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

// submit adds a call of the oracle.
func (m *blockMaker) submit(sender int, reverted bool, payload string) {
	padded := common.RightPadBytes([]byte(payload), (len(payload)+31)/32*32)
	input := slices.Concat(submitSelector, abiWord(32), abiWord(uint64(len(payload))), padded)
	m.actions = append(m.actions, action{sender: sender, to: oracle, input: input, reverted: reverted})
}

// postNote names a small document, in one of the ways in which a CID is written.
func (m *blockMaker) postNote() {
	content := m.noteContent()
	prefix := []string{"", "", "ipfs://", "https://gateway.invalid/ipfs/", "no "}[m.random.IntN(5)]
	cid := m.chain.publish(&document{content: func() []byte { return []byte(content) }})

	sender := m.random.IntN(accounts)
	reverted := m.random.IntN(10) == 0
	topic := []string{"notes", "notes", "notes", "other"}[m.random.IntN(4)]
	m.submit(sender, reverted, fmt.Sprintf(`{"topic":%q,"hash":%q}`, topic, prefix+cid))
}

// noteContent is a list of readings or, half of the time, something odd.
func (m *blockMaker) noteContent() string {
	element := fmt.Sprintf(`{"who":"%s", "n":%d,"delta":-%d.0,"fee":1.50e-%d,"ok":true,"text":"é\n%d","more":[{}]}`,
		m.chain.address("holder", m.number), m.random.Uint64(), m.random.IntN(99), m.random.IntN(30), m.number)
	list := "[" + strings.Repeat(element+",\n", m.random.IntN(4)) + element + "]"
	if m.random.IntN(2) != 0 {
		return list
	}

	odd := []string{
		"",
		"[]",
		"\xff",
		element,
		"[" + element[:40],
		`[{"n":-1}]`,
		"[{},3]",
		`[{"n":"1e3","text":null}]`,
		"[" + strings.Repeat("{},", 30) + "{}]",
		strings.Repeat(" ", 3000),
	}
	return odd[m.random.IntN(len(odd))]
}

// feed places the QoS postings on the chain.
type feed struct {
	source   qos.Feed
	postings []qos.Posting
	// cids maps a position in postings to the CID of its document.
	cids sync.Map
}

// feedSenders are the first three accounts.
var feedSenders = []qos.Sender{qos.OldPublisher, qos.NewPublisher, qos.Stranger}

func newFeed(c Config) *feed {
	// The last two hours of a chain serve to settle the day before them.
	const day = 24 * 3600
	days := max(1, (c.Blocks*blockTime+day-2*3600)/day)

	source := qos.Feed{Seed: c.Seed, Start: genesisTime, Days: int(days), Scale: c.Scale, Mishaps: true}
	return &feed{source: source, postings: source.Postings()}
}

// postFeed submits the postings that were sent since the block before.
func (m *blockMaker) postFeed() {
	postings := m.chain.feed.postings
	first := sort.Search(len(postings), func(i int) bool { return postings[i].Time > Time(m.number-1) })
	for i := first; i < len(postings) && postings[i].Time <= Time(m.number); i++ {
		p := postings[i]
		payload := fmt.Sprintf(`{"topic": %q, "hash": %q, "timestamp": %d}`, p.Topic, m.chain.publishPosting(i), p.BucketEnd)
		m.submit(slices.Index(feedSenders, p.Sender), p.Reverted, payload)
	}
}

// publishPosting returns the CID of the feed's ith document, which it publishes the first time.
func (c *Chain) publishPosting(i int) string {
	if cid, known := c.feed.cids.Load(i); known {
		return cid.(string)
	}

	source := c.feed.source
	posting := c.feed.postings[i]
	d := &document{content: func() []byte { return source.Document(posting) }, slow: source.Slow(posting)}
	d.stalls.Store(source.Stalls(posting))

	cid := c.publish(d)
	c.feed.cids.Store(i, cid)
	return cid
}

// serveDocument answers as an IPFS gateway that serves files and raw blocks, but no CARs.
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

	content := d.content()
	status := http.StatusOK
	if format == "raw" {
		_, content, _ = ipfs.Add(content) // It was added without an error when it was published.
	} else if len(content) == 0 {
		status = http.StatusNoContent
	}

	response := Respond(request, status, content)
	if d.stalls.Swap(false) {
		beginning := bytes.NewReader(content[:min(len(content)/2, 256<<10)])
		response.Body = io.NopCloser(io.MultiReader(beginning, iotest.ErrReader(os.ErrDeadlineExceeded)))
	}
	return response, nil
}
