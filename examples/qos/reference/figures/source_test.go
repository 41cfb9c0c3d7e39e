package figures

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/ethereum/go-ethereum/crypto"

	"github.com/mynah-indexer/mynah/parity/reference"
)

const publisher, stranger = "0xAB", "0xcd"

type post struct {
	from     string
	topic    string
	end      int64
	document string
	reverted bool
}

// fakeSource has one post a block. A block's number in hex is also the hash of
// its transaction and the CID of its document.
type fakeSource struct {
	reference.Source
	count int
	post  func(block int) post
}

func (s fakeSource) figures() (map[string][]map[string]any, error) {
	return Figures(s, 0, uint64(s.count-1), []string{"0xab"})
}

func (s fakeSource) find(name string) post {
	block, _ := strconv.ParseInt(name, 0, 0)
	return s.post(int(block))
}

func (s fakeSource) Document(name string, _ uint64) ([]byte, error) {
	if document := s.find(name).document; document != "unresolved" {
		return []byte(document), nil
	}
	return nil, reference.ErrUnresolved
}

func (s fakeSource) Call(method string, params ...any) (json.RawMessage, error) {
	name := params[0].(string)
	p := s.find(name)
	switch {
	case method == "eth_getBlockByNumber":
		input := calldata(fmt.Sprintf(`{"topic":%q,"hash":%q,"timestamp":%d}`, p.topic, name, p.end))
		return fmt.Appendf(nil, `{"transactions":[{"to":null},{"hash":%q,"from":%q,"to":%q,"input":%q}]}`, name, p.from, oracle, input), nil
	case p.reverted:
		return []byte(`{"status":"0x0"}`), nil
	}
	return []byte(`{"status":"0x1"}`), nil
}

func calldata(payload string) string {
	selector := crypto.Keccak256([]byte("submitQoSPayload(bytes)"))[:4]
	return fmt.Sprintf("%#x%064x%064x%x%x", selector, 32, len(payload), payload, make([]byte, -len(payload)&31))
}
