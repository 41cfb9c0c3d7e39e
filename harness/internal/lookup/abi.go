// Package lookup finds what a first nest needs: a contract's verified ABI, and the block that deployed it.
package lookup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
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
type Services struct{ Sourcify, Etherscan, EtherscanKey string }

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

// Contract looks up an address.
func (s Services) Contract(ctx context.Context, chain uint64, address common.Address) (Contract, error) {
	const mostFacets = 100
	found, err := s.find(ctx, chain, address)
	if err != nil {
		return Contract{}, err
	} else if len(found.implementations) > mostFacets {
		return Contract{}, fmt.Errorf("%s has more than %d implementations", address, mostFacets)
	}
	c := Contract{Name: found.name, Service: found.service, Implementations: found.implementations}
	var entries []json.RawMessage
	for _, target := range c.Implementations {
		behind, err := s.find(ctx, chain, target)
		if err != nil {
			return c, fmt.Errorf("%s is a proxy, and its implementation %w", address, err)
		}
		c.Name, entries = behind.name, append(entries, behind.entries...)
	}
	if len(c.Implementations) == 0 {
		entries = found.entries
	}
	text, _ := json.Marshal(entries) // they came from JSON
	c.ABI, err = abi.Parse(text)
	return c, err
}

func (s Services) find(ctx context.Context, chain uint64, address common.Address) (verified, error) {
	found, err := s.askSourcify(ctx, chain, address)
	if err == nil {
		return found, nil
	} else if s.EtherscanKey == "" {
		return found, fmt.Errorf("%s: Sourcify: %w; set ETHERSCAN_API_KEY to ask Etherscan too", address, err)
	}
	found, second := s.askEtherscan(ctx, chain, address)
	if second == nil {
		return found, nil
	}
	return found, fmt.Errorf("%s: Sourcify: %w; Etherscan: %w", address, err, second)
}

func (s Services) askSourcify(ctx context.Context, chain uint64, address common.Address) (verified, error) {
	var answer struct {
		ABI             []json.RawMessage
		Compilation     struct{ Name string }
		ProxyResolution struct {
			Implementations []struct{ Address common.Address }
		}
	}
	status, err := getJSON(ctx, fmt.Sprintf("%s/v2/contract/%d/%s?fields=abi,compilation,proxyResolution", strings.TrimRight(s.Sourcify, "/"), chain, address), &answer)
	if status == http.StatusNotFound || err == nil && answer.ABI == nil {
		err = fmt.Errorf("it %w on chain %d", ErrNotVerified, chain)
	}
	found := verified{name: answer.Compilation.Name, service: "Sourcify", entries: answer.ABI}
	for _, implementation := range answer.ProxyResolution.Implementations {
		found.implementations = append(found.implementations, implementation.Address)
	}
	return found, err
}

func (s Services) askEtherscan(ctx context.Context, chain uint64, address common.Address) (verified, error) {
	query := url.Values{"chainid": {fmt.Sprint(chain)}, "module": {"contract"}, "action": {"getsourcecode"}, "address": {address.Hex()}, "apikey": {s.EtherscanKey}}
	var answer struct{ Result json.RawMessage }
	if _, err := getJSON(ctx, s.Etherscan+"?"+query.Encode(), &answer); err != nil {
		return verified{}, err
	}
	// A refusal comes under HTTP 200, with its reason as the result. So does a contract that is not verified, with that as its ABI.
	var results []struct{ ABI, ContractName, Proxy, Implementation string }
	if json.Unmarshal(answer.Result, &results) != nil || len(results) == 0 {
		return verified{}, fmt.Errorf("it says %.200s", answer.Result)
	}
	found := verified{name: results[0].ContractName, service: "Etherscan"}
	if json.Unmarshal([]byte(results[0].ABI), &found.entries) != nil {
		return found, fmt.Errorf("it %w on chain %d", ErrNotVerified, chain)
	}
	if target := common.HexToAddress(results[0].Implementation); results[0].Proxy == "1" && target != address && target != (common.Address{}) {
		found.implementations = []common.Address{target}
	}
	return found, nil
}

func getJSON(ctx context.Context, target string, into any) (status int, err error) {
	const maxAnswer = 64 << 20
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return 0, errors.New("its URL is not valid")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return response.StatusCode, fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return response.StatusCode, json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(into)
}

// withoutURL leaves out what may hold a key.
func withoutURL(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return withURL.Err
	}
	return err
}
