// Package lookup finds what a first nest needs: a contract's verified ABI, and the block that deployed it.
//
// A wrong answer here loses rows in silence later: a proxy's own ABI has none of
// the events that it emits, and a late start block skips some. So where a
// service or a node cannot tell, the result is an error and not a guess.
package lookup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/abi"
)

// The services' public addresses.
const (
	Sourcify  = "https://sourcify.dev/server"
	Etherscan = "https://api.etherscan.io/v2/api"
)

// ErrNotVerified means that no service has the contract.
var ErrNotVerified = errors.New("is not verified")

// Services says where to ask. Etherscan is asked after Sourcify, and only with a key.
type Services struct {
	Sourcify, Etherscan string
	EtherscanKey        string
	Transport           http.RoundTripper
}

// Contract is a verified contract. The ABI of a proxy is that of its implementations.
type Contract struct {
	Name, Service   string
	ABI             *abi.ABI
	Implementations []common.Address
}

// verified is what one service says of one address.
type verified struct {
	name, service   string
	entries         []json.RawMessage
	implementations []common.Address
}

// maxImplementations bounds the requests for a proxy with many facets.
const maxImplementations = 100

// Contract looks up an address.
func (s Services) Contract(ctx context.Context, chain uint64, address common.Address) (Contract, error) {
	found, err := s.find(ctx, chain, address)
	if err != nil {
		return Contract{}, err
	}
	if len(found.implementations) > maxImplementations {
		return Contract{}, fmt.Errorf("%s has more than %d implementations", address, maxImplementations)
	}

	if len(found.implementations) > 0 {
		found.entries = nil
	}
	for _, target := range found.implementations {
		behind, err := s.find(ctx, chain, target)
		if err != nil {
			return Contract{}, fmt.Errorf("%s is a proxy, and its implementation %w", address, err)
		}
		found.name = behind.name
		found.entries = append(found.entries, behind.entries...)
	}

	text, _ := json.Marshal(found.entries) // They came from JSON.
	parsed, err := abi.Parse(text)
	return Contract{Name: found.name, Service: found.service, ABI: parsed, Implementations: found.implementations}, err
}

func (s Services) find(ctx context.Context, chain uint64, address common.Address) (verified, error) {
	found, sourcifyErr := s.askSourcify(ctx, chain, address)
	if sourcifyErr == nil {
		return found, nil
	}
	if s.EtherscanKey == "" {
		return verified{}, fmt.Errorf("%s: Sourcify: %w; set ETHERSCAN_API_KEY to ask Etherscan too", address, sourcifyErr)
	}

	found, etherscanErr := s.askEtherscan(ctx, chain, address)
	if etherscanErr != nil {
		return verified{}, fmt.Errorf("%s: Sourcify: %w; Etherscan: %w", address, sourcifyErr, etherscanErr)
	}
	return found, nil
}

func notVerified(chain uint64) error { return fmt.Errorf("it %w on chain %d", ErrNotVerified, chain) }

func (s Services) getJSON(ctx context.Context, target string, into any) (status int, err error) {
	const maxAnswer = 64 << 20
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return 0, errors.New("its URL is not valid")
	}
	response, err := s.Transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return response.StatusCode, fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return response.StatusCode, json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(into)
}
