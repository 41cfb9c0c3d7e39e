package nest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

func (b *builder) extract() {
	x := b.config.Extract
	if x == nil {
		return
	}
	if x.Traces {
		b.Failf("extract.traces", "traces cannot be indexed: remove the key, or use top_level_calls")
	}
	if x.State {
		b.Failf("extract.state", "state cannot be indexed: remove the key, or read values with [[calls]]")
	}
	if x.Blocks {
		// The header has the time at no cost, so block_timestamps does not drop it here.
		b.Blocks = b.addTable("extract.blocks", "blocks", nil,
			field("block_number", rows.Uint), field("block_hash", rows.Hex), field("block_timestamp", rows.Uint),
			field("parent_hash", rows.Hex), nullable("miner", rows.Address), nullable("gas_used", rows.Uint),
			nullable("gas_limit", rows.Uint), nullable("base_fee_per_gas", rows.Wide), nullable("size", rows.Uint),
			nullable("transaction_count", rows.Uint))
	}
	if x.Transactions {
		b.Transactions = b.addTable("extract.transactions", "transactions", b.txFields(),
			nullable("tx_from", rows.Address), nullable("tx_to", rows.Address), nullable("type", rows.Uint),
			nullable("nonce", rows.Wide), nullable("value", rows.Wide), nullable("gas", rows.Uint),
			nullable("gas_price", rows.Wide), nullable("max_fee_per_gas", rows.Wide),
			nullable("max_priority_fee_per_gas", rows.Wide), nullable("input", rows.Hex))
	}
	if x.TopLevelCalls {
		b.topLevelCalls(x)
	}
}

func (b *builder) topLevelCalls(x *extractConfig) {
	hasAddress := func(s *Source) bool { return s.Address != nil || s.Template }
	var named []*Source
	for i, name := range x.Contracts {
		named = append(named, b.findSource(at("extract.contracts", i), "contract with an address", name, hasAddress))
	}
	position := append(b.txFields(), field("address", rows.Address))
	outcome := []rows.Field{nullable("tx_from", rows.Address), nullable("success", rows.Bool)}
	used, known := map[string]bool{}, []string(nil)
	for _, s := range b.Sources {
		// Templates are decoded only when asked for by name.
		if !slices.Contains(named, s) && (len(named) > 0 || s.Address == nil) {
			continue
		}
		s.Called, s.AnySelector = true, len(x.Selectors) == 0
		for _, f := range s.abi.Functions {
			known = append(known, f.Name)
			wanted := s.AnySelector
			for _, selector := range x.Selectors {
				if selects(selector, f) {
					wanted, used[selector] = true, true
				}
			}
			if wanted {
				name := s.Name + "__call_" + tableSuffix(f, s.abi.Functions)
				s.Functions = append(s.Functions, b.addDecoded("extract", name, f, position, outcome...))
			}
		}
	}
	for i, selector := range x.Selectors {
		if !used[selector] {
			b.Failf(at("extract.selectors", i), "unknown function %q in the contracts' ABIs%s", selector, userfile.Suggest(selector, known))
		}
	}
	if !slices.ContainsFunc(b.Sources, func(s *Source) bool { return s.Called }) {
		b.Failf("extract.top_level_calls", "top_level_calls needs a contract with an address")
	}
	own := slices.Concat([]rows.Field{field("input", rows.Hex)}, outcome, []rows.Field{field("reason", rows.String)})
	b.CallsRaw = b.addTable("extract", "calls_raw", position, own...)
}

// selects matches a function by its four bytes, its name or its signature.
func selects(selector string, f *abi.Entry) bool {
	if parsed, err := abi.ParseSignature(selector); err == nil {
		return parsed.ID == f.ID
	}
	return selector == f.Name || strings.TrimPrefix(strings.ToLower(selector), "0x") == fmt.Sprintf("%x", f.ID[:4])
}
