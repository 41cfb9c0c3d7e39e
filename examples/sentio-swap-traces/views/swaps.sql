-- Each call that asks the router for a swap, whether a wallet made it or a contract did.
CREATE VIEW swaps AS
SELECT block_number, tx_hash, trace_address, call_from AS sender, "to" AS recipient,
       path ->> '$[0]' AS token_in, path ->> '$[#-1]' AS token_out,
       amountIn AS amount_in, amountOutMin AS least_amount_out, success
FROM router__call_swap_exact_tokens_for_tokens;
