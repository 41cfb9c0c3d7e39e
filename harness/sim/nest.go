package sim

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
)

// Nest returns the nest whose rows Expected lists. settings are further lines for [nest].
func (c *Chain) Nest(settings string) nest.Bundle {
	files := nest.Bundle{}
	text := fmt.Sprintf("[nest]\nname = \"synthetic-%s\"\nchain = \"synthetic\"\nchain_id = %d\n%s\n", c.Workload, c.ID(), settings)
	source := func(section, key, name, address string, events ...*eventType) {
		files["abis/"+name+".json"] = abiJSON(events)
		text += fmt.Sprintf("\n[[%s]]\n%s = %q\nabi = \"abis/%s.json\"\n", section, key, name, name)
		if address != "" {
			text += fmt.Sprintf("address = %q\n", address)
		}
		if section == "contracts" {
			text += "start_block = 1\n"
		}
	}
	factory := func(watch, event, child string) {
		text += fmt.Sprintf("\n[[factories]]\nwatch = %q\nevent = %q\nchild_param = %q\ntemplate = %q\n", watch, event, child, child)
	}
	switch c.Workload {
	case ERC20:
		source("contracts", "alias", "token", c.Token().Hex(), transfer, approval)
	case Uniswap:
		source("contracts", "alias", "factory", c.address("factory", 0).Hex(), pairCreated)
		source("templates", "name", "pair", "", pairSwap, pairSync)
		factory("factory", "PairCreated", "pair")
	case QoS:
		files["abis/oracle.json"], text = oracleABI, text+oracleNest("")+feedNest
	case Mixed, Everything:
		source("contracts", "alias", "token", c.Token().Hex(), transfer, approval)
		source("contracts", "alias", "nft", "", nftTransfer)
		source("contracts", "alias", "registry", c.address("registry", 0).Hex(), factoryCreated)
		source("templates", "name", "factory", "", pairCreated)
		source("templates", "name", "pair", "", pairSwap, pairSync)
		factory("factory", "PairCreated", "pair")
		factory("registry", "FactoryCreated", "factory")
	}
	if c.Strings {
		source("contracts", "alias", "names", c.address("names", 0).Hex(), named)
	}
	if c.Workload == Everything {
		files["abis/oracle.json"], text = oracleABI, text+oracleNest("blocks = true\ntransactions = true\n")+everythingNest
		files["abis/token.json"] = strings.Replace(files["abis/token.json"], "[", "["+transferFunction, 1)
	}
	files["nest.toml"] = text
	return files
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
	text, _ := json.MarshalIndent(entries, "", "  ") // maps of strings and bools cannot fail
	return string(text) + "\n"
}

const (
	oracleABI        = `[{"type": "function", "name": "submitQoSPayload", "inputs": [{"name": "_payload", "type": "bytes"}]}]`
	transferFunction = `{"type": "function", "name": "transfer", "inputs": [{"name": "to", "type": "address"}, {"name": "value", "type": "uint256"}]},`
)

func oracleNest(extract string) string {
	return fmt.Sprintf("\n[[contracts]]\nalias = \"oracle\"\naddress = %q\nabi = \"abis/oracle.json\"\nstart_block = 1\n\n[extract]\ntop_level_calls = true\n%s", oracle, extract)
}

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
