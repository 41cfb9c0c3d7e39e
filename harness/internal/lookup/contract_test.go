package lookup_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/harness/internal/lookup"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
)

func TestAProxysOwnABIIsNeverTaken(t *testing.T) {
	t.Parallel()
	const (
		proxyABI = `[{"type":"event","name":"Upgraded","inputs":[]}]`
		tokenABI = `[{"type":"event","name":"Minted","inputs":[]}]`
		failed   = `{"proxyResolutionError":{"customCode":"proxy_resolution_error","message":"RPC failed"}}`
	)
	proxy, token := common.Address{1}, common.Address{2}

	for _, c := range []struct{ name, resolution, key, implementation, want string }{
		{name: "resolved", resolution: fmt.Sprintf(`{"isProxy":true,"implementations":[{"address":%q}]}`, token), want: "Minted"},
		{name: "not resolved", resolution: failed, want: "could not tell whether the contract is a proxy"},
		{name: "of nothing", resolution: `{"isProxy":true,"implementations":[]}`, want: "not of what"},
		{name: "resolved by Etherscan", resolution: failed, key: "k", implementation: token.Hex(), want: "Minted"},
		{name: "resolved by neither", resolution: failed, key: "k", want: "Etherscan: it says that the contract is a proxy"},
	} {
		services := lookup.Services{Sourcify: "http://sourcify", Etherscan: "http://etherscan", EtherscanKey: c.key}
		services.Transport = Transport(func(r *http.Request) (*http.Response, error) {
			answer := fmt.Sprintf(`{"abi":%s,"proxyResolution":%s}`, proxyABI, c.resolution)
			if r.URL.Host == "etherscan" {
				answer = fmt.Sprintf(`{"result":[{"ABI":%q,"Proxy":"1","Implementation":%q}]}`, proxyABI, c.implementation)
			} else if strings.HasSuffix(r.URL.Path, token.Hex()) {
				answer = fmt.Sprintf(`{"abi":%s,"proxyResolution":{"isProxy":false}}`, tokenABI)
			}
			return sim.Respond(r, http.StatusOK, []byte(answer)), nil
		})

		contract, err := services.Contract(t.Context(), 1, proxy)
		got := fmt.Sprint(err)
		if err == nil {
			got = string(contract.ABI.JSON)
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "Upgraded") {
			t.Errorf("%s: %s, want %s", c.name, got, c.want)
		}
	}
}
