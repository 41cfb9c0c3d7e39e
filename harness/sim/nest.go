package sim

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
)

// Nest returns the nest whose rows Expected lists. The settings are further lines for its [nest] section.
func (c *Chain) Nest(settings string) nest.Bundle {
	w := &nestWriter{files: nest.Bundle{}}
	w.printf("[nest]\nname = \"synthetic-%s\"\nchain = \"synthetic\"\nchain_id = %d\n%s\n", c.Workload, c.ID(), settings)

	switch c.Workload {
	case ERC20:
		w.contract("token", c.Token().Hex(), transfer, approval)
	case Uniswap:
		w.contract("factory", c.address("factory", 0).Hex(), pairCreated)
		w.template("pair", pairSwap, pairSync)
		w.factory("factory", "PairCreated", "pair")
	case QoS:
		w.oracle(feedNest)
	case Mixed, Everything:
		w.contract("token", c.Token().Hex(), transfer, approval)
		w.contract("nft", "", nftTransfer)
		w.contract("registry", c.address("registry", 0).Hex(), factoryCreated)
		w.template("factory", pairCreated)
		w.template("pair", pairSwap, pairSync)
		w.factory("factory", "PairCreated", "pair")
		w.factory("registry", "FactoryCreated", "factory")
	}

	if c.Strings {
		w.contract("names", c.address("names", 0).Hex(), named)
	}
	if c.Workload == Everything {
		w.oracle("blocks = true\ntransactions = true\n" + everythingNest)
		w.files["abis/token.json"] = strings.Replace(w.files["abis/token.json"], "[", "["+transferFunction, 1)
	}
	if c.Narrowed {
		w.files["nest.toml"] = c.narrow(w.files["nest.toml"])
	}
	w.files["nest.toml"] = c.extract(w.files["nest.toml"])
	return w.files
}

// nestWriter adds sections to a nest.toml, and the ABIs that they name.
type nestWriter struct{ files nest.Bundle }

func (w *nestWriter) printf(format string, args ...any) {
	w.files["nest.toml"] += fmt.Sprintf(format, args...)
}

// contract adds a contract. With no address, its events are taken from any contract.
func (w *nestWriter) contract(alias, address string, events ...*eventType) {
	w.printf("\n[[contracts]]\nalias = %q\n", alias)
	w.abi(alias, events)
	if address != "" {
		w.printf("address = %q\n", address)
	}
	w.printf("start_block = 1\n")
}

func (w *nestWriter) template(name string, events ...*eventType) {
	w.printf("\n[[templates]]\nname = %q\n", name)
	w.abi(name, events)
}

func (w *nestWriter) abi(name string, events []*eventType) {
	path := "abis/" + name + ".json"
	w.files[path] = abiJSON(events)
	w.printf("abi = %q\n", path)
}

// factory adds a factory whose event's parameter has the name of the child's template.
func (w *nestWriter) factory(watch, event, child string) {
	w.printf("\n[[factories]]\nwatch = %q\nevent = %q\nchild_param = %q\ntemplate = %q\n", watch, event, child, child)
}

// oracle adds the oracle's contract and an [extract] section, which the given text continues.
func (w *nestWriter) oracle(more string) {
	w.files["abis/oracle.json"] = oracleABI
	w.printf("\n[[contracts]]\nalias = \"oracle\"\naddress = %q\nabi = \"abis/oracle.json\"\nstart_block = 1\n", oracle)
	w.printf("\n[extract]\ntop_level_calls = true\n%s", more)
}

func abiJSON(events []*eventType) string {
	var entries []any
	for _, e := range events {
		var inputs []any
		for _, p := range e.params {
			inputs = append(inputs, map[string]any{"name": p.name, "type": p.kind, "indexed": p.indexed})
		}
		entries = append(entries, map[string]any{"type": "event", "name": e.name, "anonymous": false, "inputs": inputs})
	}

	text, _ := json.MarshalIndent(entries, "", "  ") // Maps of strings and bools cannot fail.
	return string(text) + "\n"
}

const (
	oracleABI        = `[{"type": "function", "name": "submitQoSPayload", "inputs": [{"name": "_payload", "type": "bytes"}]}]`
	transferFunction = `{"type": "function", "name": "transfer", "inputs": [{"name": "to", "type": "address"}, {"name": "value", "type": "uint256"}]},`
)

// feedNest takes the feed's documents whole. examples/qos has the nest with typed rows and views.
const feedNest = `
[[ipfs]]
name = "documents"
on = "oracle__call_submit_qo_s_payload"
cid_column = "_payload"
cid_json_path = "hash"
`

const everythingNest = `
[[calls]]
name = "supply"
contract = "token"
calldata = "0x18160ddd"
every = 7

[[calls]]
name = "balances"
on = "token__transfer"
contract_column = "{address}"
signature = "balanceOf(address)"
args = ["{to}"]

[[ipfs]]
name = "notes"
on = "oracle__call_submit_qo_s_payload"
cid_column = "_payload"
cid_json_path = "hash"
json_match = { topic = "notes" }
max_bytes = 2000

[ipfs.rows]
table = "readings"
max_rows = 20
columns = [{ name = "who", type = "address" }, { name = "n", type = "u64" }, { name = "delta", type = "i64" }, { name = "fee", type = "number" }, { name = "ok", type = "bool" }, { name = "text", type = "string" }]
`
