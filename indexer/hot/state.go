package hot

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

// Format is the version of the hot store's keys and values, which docs/dataset-format.md lists.
const Format = 1

const (
	rowsPrefix = 'b'
	stateKey   = "state"
)

// ErrNewer means that a later mynah wrote the store.
var ErrNewer = errors.New("the hot store cannot be read")

// State is written with every change, so it is true after any crash.
type State struct {
	Format int `json:"format"`
	// Owner names the dataset, as "nest identity/decoding version/first block".
	Owner string `json:"owner"`
	// The store holds all rows of the blocks From to Next-1. Those from Unfinal on can still change.
	From    uint64 `json:"from"`
	Unfinal uint64 `json:"unfinal"`
	Next    uint64 `json:"next"`
	// Anchor is the latest final block whose hash is known.
	Anchor *evm.Link `json:"anchor,omitempty"`
	// Epoch is new whenever rows are taken away or replaced, and FinalEpoch whenever final ones are.
	Epoch      uint64 `json:"epoch"`
	FinalEpoch uint64 `json:"final_epoch"`
}

func blockKey(number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{rowsPrefix}, number)
}

// get returns a copy of a value, or nil if there is none.
func get(r pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := r.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("hot store: %w", err)
	}
	defer closer.Close()
	return append([]byte{}, value...), nil
}

// readState returns the zero State if the store has none.
func readState(r pebble.Reader) (State, error) {
	value, err := get(r, []byte(stateKey))
	if value == nil {
		return State{}, err
	}

	// A later format may well fail to parse, and is not damaged for that.
	var s State
	err = json.Unmarshal(value, &s)
	if s.Format > Format {
		return s, fmt.Errorf("%w: it has format %d, and this mynah knows formats up to %d; upgrade mynah", ErrNewer, s.Format, Format)
	}
	return s, err
}
