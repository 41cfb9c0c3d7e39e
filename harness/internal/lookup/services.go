package lookup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/ethereum/go-ethereum/common"
)

func (s Services) askSourcify(ctx context.Context, chain uint64, address common.Address) (verified, error) {
	var answer struct {
		ABI             []json.RawMessage
		Compilation     struct{ Name string }
		ProxyResolution struct {
			IsProxy         bool
			Implementations []struct{ Address common.Address }
			// Sourcify resolves proxies when it is asked, and answers 200 even if its node fails it.
			ProxyResolutionError *struct{ Message string }
		}
	}
	target := fmt.Sprintf("%s/v2/contract/%d/%s?fields=abi,compilation,proxyResolution", strings.TrimRight(s.Sourcify, "/"), chain, address)
	status, err := s.getJSON(ctx, target, &answer)

	proxy := answer.ProxyResolution
	switch {
	case status == http.StatusNotFound, err == nil && answer.ABI == nil:
		return verified{}, notVerified(chain)
	case err != nil:
		return verified{}, err
	case proxy.ProxyResolutionError != nil:
		return verified{}, fmt.Errorf("it could not tell whether the contract is a proxy (%.200q), so try again later", proxy.ProxyResolutionError.Message)
	case proxy.IsProxy && len(proxy.Implementations) == 0:
		return verified{}, errNoImplementation
	}

	found := verified{name: answer.Compilation.Name, service: "Sourcify", entries: answer.ABI}
	for _, implementation := range proxy.Implementations {
		found.implementations = append(found.implementations, implementation.Address)
	}
	return found, nil
}

var errNoImplementation = errors.New("it says that the contract is a proxy, but not of what")

func (s Services) askEtherscan(ctx context.Context, chain uint64, address common.Address) (verified, error) {
	query := url.Values{
		"chainid": {fmt.Sprint(chain)},
		"module":  {"contract"},
		"action":  {"getsourcecode"},
		"address": {address.Hex()},
		"apikey":  {s.EtherscanKey},
	}
	var answer struct{ Result json.RawMessage }
	if _, err := s.getJSON(ctx, s.Etherscan+"?"+query.Encode(), &answer); err != nil {
		return verified{}, err
	}

	// A refusal comes under HTTP 200, with its reason as the result.
	var results []struct{ ABI, ContractName, Proxy, Implementation string }
	if json.Unmarshal(answer.Result, &results) != nil || len(results) == 0 {
		return verified{}, fmt.Errorf("it says %s", firstWords(string(answer.Result)))
	}
	result := results[0]

	// A contract that is not verified has a sentence in the place of its ABI.
	found := verified{name: result.ContractName, service: "Etherscan"}
	if json.Unmarshal([]byte(result.ABI), &found.entries) != nil {
		return verified{}, notVerified(chain)
	}

	implementation := common.HexToAddress(result.Implementation)
	switch {
	case result.Proxy != "1" || implementation == address:
	case implementation == common.Address{}:
		return verified{}, errNoImplementation
	default:
		found.implementations = []common.Address{implementation}
	}
	return found, nil
}

// firstWords cuts only between words, so that a key in the text stays whole and can be masked.
func firstWords(text string) string {
	const longest = 200
	if len(text) <= longest {
		return text
	}
	return text[:strings.LastIndex(text[:longest], " ")+1] + "…"
}
