-- The zero address mints and burns, so it is no holder.
SELECT holder, balance FROM balances WHERE balance > 0 AND holder <> '0x0000000000000000000000000000000000000000';
