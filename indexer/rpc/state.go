package rpc

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ethereum/go-ethereum/core/types"

	"github.com/mynah-indexer/mynah/indexer/env"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/proof"
)

// ErrNoState means that the state behind a call is not to be had. The call's answer is none the worse for that.
var ErrNoState = errors.New("no state")

// noStateError is an ErrNoState with its reason. That ends up in results, where nothing is
// masked, so it never quotes a provider, who may repeat a key.
type noStateError struct {
	reason string
	// wrong is what a proof found, if the endpoint did answer.
	wrong error
}

func (e *noStateError) Error() string        { return e.reason }
func (e *noStateError) Is(target error) bool { return target == ErrNoState }
func (e *noStateError) Unwrap() error        { return e.wrong }

// StateReader asks for the evidence of contract calls. Many endpoints have none, or have it only for
// recent blocks, so a refusal is taken at its word and ends in ErrNoState with no second try.
//
// Blocks are named by their hashes, which means the same at the head as in a later replay.
type StateReader struct {
	client *Client
	// resting has the methods that no endpoint serves at all, with the time until which they are not asked for.
	resting map[string]rest
	// warned says that the user has been told of a proof that is not to be had.
	warned bool
}

const proofMethod = "eth_getProof"

type rest struct {
	until time.Duration
	why   error
}

// StateReader returns a reader that uses the client's endpoints.
func (c *Client) StateReader() *StateReader {
	return &StateReader{client: c, resting: map[string]rest{}}
}

// blockRefusals are the failures that may be about one block alone.
var blockRefusals = []Class{NoHistory, BehindHead, InvalidRequest, Unknown, Unproven}

func isRefusal(f *Failure) bool {
	return f.Class == UnsupportedMethod || f.Class == Unauthorized || slices.Contains(blockRefusals, f.Class)
}

func fetchState[T any](r *StateReader, b batch[T]) (Fetched[T], error) {
	c := r.client
	if resting := r.resting[b.method]; c.loop.Now() < resting.until {
		return Fetched[T]{}, resting.why
	}

	b.adapt = func(a *attempt, f *Failure) bool {
		if isRefusal(f) {
			a.giveUp(a.endpoint, f)
		}
		return isRefusal(f)
	}
	fetched, err := b.fetch(c)
	if env.IsMiss(err) {
		return fetched, &noStateError{reason: "the tape has no answer to " + b.method}
	}
	exhausted, isExhausted := errors.AsType[*ExhaustedError](err)
	if !isExhausted {
		return fetched, err
	}

	failure := exhausted.Failures[0]
	why := &noStateError{reason: fmt.Sprintf("%s failed (%s)", b.method, failure.Class), wrong: failure.cause}
	if failure.cause != nil {
		why.reason = failure.cause.Error()
	}

	// An endpoint that lacks one block's state mostly lacks many, so this is said only once.
	if b.method == proofMethod && !r.warned {
		r.warned = true
		c.world.Log.Warn("calls that have no proofs are only recorded", "endpoint", exhausted.Endpoints[0], "for", exhausted.What, "because", failure.Words)
	}

	// A tape's calls cost nothing, and it may have proofs of the very next block.
	isAboutBlock := func(f *Failure) bool { return slices.Contains(blockRefusals, f.Class) }
	if c.options.Checks && !slices.ContainsFunc(exhausted.Failures, isAboutBlock) {
		r.resting[b.method] = rest{until: c.loop.Now() + restTime, why: why}
	}
	return fetched, why
}

func atHash(block *proof.Block) string {
	return fmt.Sprintf(`{"blockHash":"%s"}`, block.Hash.Hex())
}

// maxHinted bounds the accounts and slots that are taken from one access list.
const maxHinted = 1024

// AccessLists adds to keys what an endpoint says that some calls read. That only saves round trips, so it need be neither true nor whole.
func (r *StateReader) AccessLists(block *proof.Block, calls []evm.Call, keys proof.Keys) error {
	fetched, err := fetchState(r, batch[types.AccessList]{
		method: "eth_createAccessList",
		size:   len(calls),
		params: func(i int, _ *endpoint) []byte {
			return fmt.Appendf(nil, `[{"to":"%#x","data":"0x%x","gas":"%#x"},%s]`, calls[i].To[:], calls[i].Data, proof.CallGas, atHash(block))
		},
		what:  func(i int) string { return fmt.Sprintf("%#x at block %d", calls[i].To[:], block.Number) },
		parse: (*scanner).accessList,
		// Some nodes give an error for a call that reverts.
		accept: func(f *Failure) (types.AccessList, bool) { return nil, f.Class == Unknown },
	})
	if errors.Is(err, ErrNoState) {
		return nil
	}
	if err != nil {
		return err
	}

	for _, list := range fetched.Values {
		for _, entry := range list {
			keys.Add(entry.Address, entry.StorageKeys...)
		}
	}
	return nil
}

// accessList reads the result of eth_createAccessList. One that cannot be read, or is too long, is empty.
func (s *scanner) accessList() types.AccessList {
	var result struct{ AccessList types.AccessList }
	err := json.Unmarshal(s.raw(), &result)
	if err != nil || len(result.AccessList)+result.AccessList.StorageKeys() > maxHinted {
		return nil
	}
	return result.AccessList
}

// Accounts returns accounts and slots that have been checked against a block's state root.
func (r *StateReader) Accounts(block *proof.Block, keys []proof.Key) (Fetched[*proof.Account], error) {
	accounts := make([]*proof.Account, len(keys))
	fetched, err := fetchState(r, batch[[]byte]{
		method: proofMethod,
		size:   len(keys),
		params: func(i int, _ *endpoint) []byte {
			slots, _ := json.Marshal(append([]evm.Hash{}, keys[i].Slots...)) // Hashes always have a JSON form.
			return fmt.Appendf(nil, `["%#x",%s,%s]`, keys[i].Address[:], slots, atHash(block))
		},
		what:  func(i int) string { return fmt.Sprintf("%#x at block %d", keys[i].Address[:], block.Number) },
		parse: (*scanner).raw,
		check: func(i int, text *[]byte) (err error) {
			accounts[i], err = block.Account(keys[i], *text)
			*text = nil // Only the proven values are kept in memory.
			return err
		},
	})
	return Fetched[*proof.Account]{Values: accounts, Origins: fetched.Origins, Bytes: fetched.Bytes}, err
}

// LatestCode returns the code that a contract has now, unchecked.
func (r *StateReader) LatestCode(address evm.Address) ([]byte, error) {
	return r.code(address, `"latest"`, nil)
}

// Code returns the code that a contract had at a block, checked against its proven account.
func (r *StateReader) Code(block *proof.Block, address evm.Address, account *proof.Account) ([]byte, error) {
	return r.code(address, atHash(block), func(_ int, code *[]byte) error { return block.CheckCode(account, *code) })
}

func (r *StateReader) code(address evm.Address, block string, check func(int, *[]byte) error) ([]byte, error) {
	fetched, err := fetchState(r, batch[[]byte]{
		method: "eth_getCode",
		size:   1,
		params: func(int, *endpoint) []byte { return fmt.Appendf(nil, `["%#x",%s]`, address[:], block) },
		what:   func(int) string { return fmt.Sprintf("%#x", address[:]) },
		parse:  (*scanner).bytes,
		check:  check,
	})
	if err != nil {
		return nil, err
	}
	return fetched.Values[0], nil
}
