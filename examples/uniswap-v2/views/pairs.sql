CREATE VIEW pairs AS
WITH volume AS (
    SELECT address AS pair, count(*) AS swaps, sum(amount0In_big + amount0Out_big) AS volume0
    FROM pair__swap GROUP BY pair
), latest AS (
    SELECT address AS pair, arg_max(reserve0_big, (block_number, log_index)) AS reserve0,
           arg_max(reserve1_big, (block_number, log_index)) AS reserve1
    FROM pair__sync GROUP BY pair
)
SELECT pair, token0, token1, block_number AS created_in, coalesce(swaps, 0) AS swaps, volume0, reserve0, reserve1
FROM factory__pair_created LEFT JOIN volume USING (pair) LEFT JOIN latest USING (pair);
