package rpc

import (
	"encoding/hex"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/mynah-indexer/mynah/harness/testkit"
)

func TestRealProviderErrors(t *testing.T) {
	waits := map[string]time.Duration{"retry-in-10m": 10 * time.Minute, "ipfs-gateway-429": time.Minute}
	for _, e := range ProviderErrors(t) {
		answer := Answer{Method: e.Method, Status: e.Status, Header: http.Header{}, Error: []byte(e.Body)}
		var envelopes []struct{ Error json.RawMessage }
		if json.Unmarshal([]byte("["+strings.Trim(e.Body, "[]\n")+"]"), &envelopes) == nil {
			answer.Error = envelopes[0].Error
		}
		for name, value := range e.Headers {
			answer.Header.Set(name, value)
		}
		f := Classify(answer)
		if !slices.Contains(append(e.AlsoAccept, e.Class), string(f.Class)) {
			t.Errorf("%s under %d: %s, not %s", e.ID, e.Status, f.Class, e.Class)
		}
		if f.MaxBlocks != e.MaxBlocks || f.MaxBatch != e.MaxBatch || !reflect.DeepEqual(f.Suggested, e.Suggested) || f.RetryAfter != waits[e.ID] {
			t.Errorf("%s: wrong hints: %+v", e.ID, f)
		}
	}
}

func TestAHaltOnRethIsTheContractsDoing(t *testing.T) {
	for _, halt := range []string{"InvalidFEOpcode", "StackUnderflow", "OpcodeNotFound", "InvalidJump"} {
		if f := Classify(Answer{Method: "eth_call", Status: 200, Error: []byte(`{"code":-32003,"message":"EVM error: ` + halt + `"}`)}); f.Class != Reverted {
			t.Error(halt, f.Class)
		}
	}
}

func TestARevertTextCannotPassForAnotherError(t *testing.T) {
	f := Classify(Answer{Method: "eth_call", Status: 200, Error: []byte(`{"code":3,"message":"execution reverted: rate limit, missing trie node"}`)})
	if f.Class != Reverted {
		t.Error(f.Class)
	}
}

func TestVectorHexAgreesWithTheStandardLibrary(t *testing.T) {
	for _, length := range []int{2, 8, 40, 64, 66} {
		for at := range length {
			for c := range 256 {
				digits := []byte(strings.Repeat("0aF9", 17)[:length])
				digits[at] = byte(c)
				want, err := hex.DecodeString(string(digits))
				got := make([]byte, length/2)
				if ok := decodeHex(got, digits); ok != (err == nil) || ok && !slices.Equal(got, want) {
					t.Fatalf("%q: %x %v", digits, got, err)
				}
			}
		}
	}
}
