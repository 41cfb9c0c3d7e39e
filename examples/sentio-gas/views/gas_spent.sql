-- What each transaction paid for its gas, in wei. Blobs are paid for on top of this.
CREATE VIEW gas_spent AS
SELECT block_number, tx_hash, tx_from, tx_to, gas_used, effective_gas_price,
       gas_used::HUGEINT * effective_gas_price::HUGEINT AS wei
FROM transactions JOIN receipts USING (block_number, tx_hash);
