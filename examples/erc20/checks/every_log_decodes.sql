SELECT block_number, log_index, reason FROM logs_raw;
