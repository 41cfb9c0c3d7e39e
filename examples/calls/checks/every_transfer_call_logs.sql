SELECT tx_hash FROM token__call_transfer ANTI JOIN token__transfer USING (tx_hash, "to", value) WHERE success;
