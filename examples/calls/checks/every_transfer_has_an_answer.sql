SELECT block_number, log_index FROM receipts WHERE reverted IS NULL;
