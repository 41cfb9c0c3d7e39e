SELECT tx_hash, address FROM pair__swap ANTI JOIN pair__sync USING (tx_hash, address);
