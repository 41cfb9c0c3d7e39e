package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/tapes"
)

// explorers stands in for Sourcify's v2 API and Etherscan's. To both, the token is a proxy; only Etherscan has the contract 0x…02.
func explorers(t *testing.T, chain *sim.Chain) (env []string) {
	token, behind, abi := chain.Token().Hex(), fmt.Sprintf("0x%040d", 1), chain.Nest("")["abis/token.json"]
	routes := http.NewServeMux()
	routes.HandleFunc(fmt.Sprint("GET /server/v2/contract/", chain.ID(), "/{address}"), func(w http.ResponseWriter, r *http.Request) {
		switch address := r.PathValue("address"); {
		case !strings.Contains(r.FormValue("fields"), "abi"):
			fmt.Fprintf(w, `{"match":"match","address":%q}`, address)
		case address == token:
			fmt.Fprintf(w, `{"match":"match","abi":[],"compilation":{"name":"Proxy"},"proxyResolution":{"isProxy":true,"proxyType":"EIP1967Proxy","implementations":[{"address":%q,"name":"FiatToken"}]}}`, behind)
		case address == behind:
			fmt.Fprintf(w, `{"match":"exact_match","abi":%s,"compilation":{"name":"FiatToken"},"proxyResolution":{"isProxy":false,"proxyType":null,"implementations":[]}}`, abi)
		default:
			w.WriteHeader(http.StatusNotFound)
			fmt.Fprintf(w, `{"match":null,"creationMatch":null,"runtimeMatch":null,"address":%q}`, address)
		}
	})
	routes.HandleFunc("GET /v2/api", func(w http.ResponseWriter, r *http.Request) {
		answer, result := object{"status": "1", "message": "OK"}, object{"SourceCode": "", "ABI": "Contract source code not verified", "ContractName": "", "Proxy": "0", "Implementation": ""}
		if r.FormValue("chainid") == fmt.Sprint(chain.ID()) && r.FormValue("action") == "getsourcecode" && strings.HasSuffix(r.FormValue("address"), "02") {
			result["ABI"], result["ContractName"], result["Proxy"], result["Implementation"] = "[]", "Proxy", "1", fmt.Sprintf("0x%040d", 3)
		} else if strings.HasSuffix(r.FormValue("address"), "03") {
			result["ABI"], result["ContractName"] = abi, "Other"
		}
		if answer["result"] = []any{result}; r.FormValue("apikey") != "SECRETright" {
			answer = object{"status": "0", "message": "NOTOK", "result": "Invalid API Key " + r.FormValue("apikey")}
		}
		Report(t, json.NewEncoder(w).Encode(answer))
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return []string{"MYNAH_SOURCIFY=" + server.URL + "/server", "MYNAH_ETHERSCAN=" + server.URL + "/v2/api"}
}

// withCode is a node that has every address's code from a block on. Before that it gives the answer that it is told to.
func withCode(t *testing.T, node http.RoundTripper, from uint64, before string) string {
	server := httptest.NewServer(tapes.Handler(Transport(func(r *http.Request) (*http.Response, error) {
		var call struct {
			ID     int
			Method string
			Params []any
		}
		if json.Unmarshal([]byte(RequestBody(r)), &call) != nil || call.Method != "eth_getCode" {
			return node.RoundTrip(r)
		}
		block, err := strconv.ParseUint(call.Params[1].(string), 0, 64)
		if err != nil {
			return nil, err
		}
		answer := before
		if block >= from {
			answer = `"result":"0x6000"`
		}
		return sim.Respond(r, http.StatusOK, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%d,%s}`, call.ID, answer)), nil
	})))
	t.Cleanup(server.Close)
	return server.URL
}

func TestInitFindsTheChainTheABIAndTheDeployment(t *testing.T) {
	for _, variable := range explorers(t, small) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	t.Setenv("ETHERSCAN_API_KEY", "")
	const none, pruned = `"result":"0x"`, `"error":{"code":-32000,"message":"missing trie node"}`
	node, token, other := sim.Node{Chain: small}, strings.ToLower(small.Token().Hex()), fmt.Sprintf("0x%040d", 2)
	start := func(exit int, address string, flags ...string) string {
		return mynah(t, exit, append([]string{"init", address, "--dir", t.TempDir()}, flags...)...)
	}
	dir := t.TempDir()
	t.Setenv("MYNAH_RPC", withCode(t, node, 1, none))
	expect(t, mynah(t, 0, "init", token, "--dir", dir), "on synthetic from block 1\n.*a proxy.*FiatToken is from Sourcify")
	expect(t, mynah(t, 0, "backfill", "--dir", dir), `fiattoken__transfer +[1-9]`)
	expect(t, start(0, token, "--rpc", withCode(t, node, 20, pruned)), "from block 0.*missing trie node")
	expect(t, start(0, token, "--rpc", withCode(t, node, 20, none)), "from block 0.*but the address logs in block")
	expect(t, start(0, token, "--rpc", withCode(t, node, 1<<40, none)), "from block 0.*has no code")
	expect(t, start(2, token, "--chain", "base"), "serves chain 6962424, not base")
	expect(t, start(2, other), "not verified on chain 6962424; set ETHERSCAN_API_KEY.*--abi")
	t.Setenv("ETHERSCAN_API_KEY", "SECRETwrong")
	expect(t, start(2, other), `Invalid API Key \*+"`)
	t.Setenv("ETHERSCAN_API_KEY", "SECRETright")
	expect(t, start(0, other, "--rpc", withCode(t, node, 37, none)), "from block 37.*Other is from Etherscan")
	expect(t, start(2, fmt.Sprintf("0x%040d", 9)), "Etherscan: it is not verified")
}
