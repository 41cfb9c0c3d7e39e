package sim

import (
	"encoding/json"
	"fmt"

	"github.com/mynah-indexer/mynah/indexer/nest"
)

// Nest returns the nest whose rows Expected lists. settings are further lines for [nest].
func (c *Chain) Nest(settings string) nest.Bundle {
	files := nest.Bundle{}
	text := fmt.Sprintf("[nest]\nname = \"synthetic-%s\"\nchain = \"synthetic\"\nchain_id = %d\n%s\n", c.Workload, ChainID, settings)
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
	case Mixed:
		source("contracts", "alias", "token", c.Token().Hex(), transfer, approval)
		source("contracts", "alias", "nft", "", nftTransfer)
		source("contracts", "alias", "registry", c.address("registry", 0).Hex(), factoryCreated)
		source("templates", "name", "factory", "", pairCreated)
		source("templates", "name", "pair", "", pairSwap, pairSync)
		factory("factory", "PairCreated", "pair")
		factory("registry", "FactoryCreated", "factory")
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
