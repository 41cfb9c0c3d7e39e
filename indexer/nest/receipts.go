package nest

import (
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// receiptsConfig is the keys of [extract] for receipts, and for narrowing them and the transactions.
type receiptsConfig struct {
	Receipts      bool `toml:"receipts,omitempty"`
	OnlyForEvents bool `toml:"only_for_events,omitempty"`
}

func (b *builder) loadReceipts() {
	n := b.nest
	c := b.config.Extract.receiptsConfig
	if c.Receipts {
		n.Receipts = b.addTable("extract.receipts", "receipts", b.txFields(),
			nullable("success", rows.Bool),
			nullable("gas_used", rows.Uint),
			nullable("effective_gas_price", rows.Wide),
			nullable("contract_address", rows.Address),
			nullable("blob_gas_used", rows.Uint),
			nullable("blob_gas_price", rows.Wide),
			nullable("l1_fee", rows.Wide),
			nullable("l1_gas_used", rows.Wide),
			nullable("l1_gas_price", rows.Wide),
			nullable("gas_used_for_l1", rows.Uint),
		)
	}

	n.OnlyForEvents = c.OnlyForEvents
	switch {
	case !c.OnlyForEvents:
	case n.Receipts == nil && n.Transactions == nil:
		b.failf("extract.only_for_events", "only_for_events narrows transactions and receipts, so it needs transactions = true or receipts = true")
	case n.LogsRaw == nil:
		b.failf("extract.only_for_events", "only_for_events would keep no transaction, since the nest indexes no event")
	}
}

// KeepsTransaction reports whether a transaction gives a row in transactions and in receipts, if the nest has those.
func (n *Nest) KeepsTransaction(tx *evm.Transaction) bool { return !n.OnlyForEvents || tx.HasEvent }

func identifyReceipts(n *Nest, f *facts) {
	if n.OnlyForEvents {
		f.add("only for events")
	}
}

// recipeOfReceipts also covers the transactions, if those are narrowed. logs_raw has the recipe of all events together.
func recipeOfReceipts(n *Nest, table *rows.Schema, f *facts) (input *rows.Schema, owns bool) {
	if table != n.Receipts && table != n.Transactions {
		return nil, false
	}
	if !n.OnlyForEvents {
		return nil, true
	}

	identifyReceipts(n, f)
	return n.LogsRaw, true
}

func describeReceipts(n *Nest) []Description {
	var all []Description
	for _, table := range []*rows.Schema{n.Transactions, n.Receipts} {
		if table != nil && n.OnlyForEvents {
			all = append(all, Description{Name: table.Name, Origin: "the nest's events", Reads: "only the transactions that logged one"})
		}
	}
	return all
}
