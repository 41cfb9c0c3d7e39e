SELECT block_number, cid FROM postings WHERE status = 'unresolved';
