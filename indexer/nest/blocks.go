package nest

import "github.com/mynah-indexer/mynah/indexer/rows"

// blocksConfig is the keys of [extract] for the tables of all blocks and all transactions.
type blocksConfig struct {
	Blocks       bool `toml:"blocks,omitempty"`
	Transactions bool `toml:"transactions,omitempty"`
}

func (b *builder) loadBlocks() {
	if b.config.Extract.Blocks {
		// The header has the time at no cost, so block_timestamps does not drop it here.
		b.nest.Blocks = b.addTable("extract.blocks", "blocks", nil,
			field("block_number", rows.Uint),
			field("block_hash", rows.Hex),
			field("block_timestamp", rows.Uint),
			field("parent_hash", rows.Hex),
			nullable("miner", rows.Address),
			nullable("gas_used", rows.Uint),
			nullable("gas_limit", rows.Uint),
			nullable("base_fee_per_gas", rows.Wide),
			nullable("size", rows.Uint),
			nullable("transaction_count", rows.Uint),
		)
	}

	if b.config.Extract.Transactions {
		b.nest.Transactions = b.addTable("extract.transactions", "transactions", b.txFields(),
			nullable("tx_from", rows.Address),
			nullable("tx_to", rows.Address),
			nullable("type", rows.Uint),
			nullable("nonce", rows.Wide),
			nullable("value", rows.Wide),
			nullable("gas", rows.Uint),
			nullable("gas_price", rows.Wide),
			nullable("max_fee_per_gas", rows.Wide),
			nullable("max_priority_fee_per_gas", rows.Wide),
			nullable("input", rows.Hex),
		)
	}
}
