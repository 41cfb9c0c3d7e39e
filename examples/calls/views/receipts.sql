-- Each transfer, with its receiver's balance at the end of the block as a 32-byte word.
CREATE VIEW receipts AS
SELECT block_number, log_index, "to", value, result AS balance_after, reverted
FROM token__transfer LEFT JOIN receiver_balance USING (block_number, log_index);
