CREATE VIEW counted_attempts AS
SELECT day, bucket, indexer_wallet AS indexer, subgraph_deployment_ipfs_hash AS deployment, chain,
       query_count::BIGINT AS queries, num_indexer_200_responses::BIGINT AS successes, total_query_fees::DOUBLE AS fees,
       avg_indexer_latency_ms::DOUBLE AS latency_ms, avg_indexer_blocks_behind::DOUBLE AS blocks_behind
FROM attempts JOIN (FROM buckets WHERE topic = 'attempts') USING (block_number, tx_index);

-- An indexer's allocations together, in each bucket.
CREATE VIEW indexer_buckets AS
SELECT day, bucket, indexer, sum(queries) AS queries, sum(successes) AS successes, sum(fees) AS fees,
       sum(latency_ms * queries) AS total_latency_ms,
       sum(queries) >= 50 AND 10 * sum(successes) < 9 * sum(queries) AS bad
FROM counted_attempts GROUP BY day, bucket, indexer;

-- Each indexer on each deployment, against its peers. behind is NULL where it cannot be measured.
CREATE VIEW deployment_days AS
SELECT day, deployment, indexer, queries, blocks_behind * block_seconds AS lag,
       queries / nullif(sum(queries) OVER peers, 0) AS served_share,
       CASE WHEN lag IS NOT NULL AND count(*) FILTER (queries >= 100) OVER peers >= 3
            THEN greatest(0, lag - min(lag) FILTER (queries >= 100) OVER peers) END AS behind
FROM (
    SELECT day, deployment, indexer, sum(queries) AS queries,
           sum(blocks_behind * queries) / nullif(sum(queries), 0) AS blocks_behind, any_value(chain) AS chain
    FROM counted_attempts GROUP BY day, deployment, indexer
) LEFT JOIN block_times USING (chain)
WINDOW peers AS (PARTITION BY day, deployment);

CREATE VIEW served_shares AS
SELECT day, deployment, indexer, queries AS attempts, served_share FROM deployment_days;

-- Rates are sums over sums, never means of rates.
CREATE VIEW indexer_days AS
SELECT * FROM (
    SELECT day, indexer, sum(queries) AS queries, sum(successes) AS successes, sum(fees) AS fees,
           sum(successes) / nullif(sum(queries), 0) AS success_rate,
           sum(total_latency_ms) / nullif(sum(queries), 0) AS latency_ms,
           count(*) AS buckets, count(*) FILTER (bad) AS bad_buckets,
           first(bucket ORDER BY successes / queries, bucket) FILTER (bad) AS worst_bucket,
           min(successes / queries) FILTER (bad) AS worst_success_rate
    FROM indexer_buckets GROUP BY day, indexer
) JOIN (
    SELECT day, indexer,
           sum(behind * queries) / nullif(sum(queries) FILTER (behind IS NOT NULL), 0) AS seconds_behind,
           coalesce(sum(queries) FILTER (behind IS NOT NULL), 0) / nullif(sum(queries), 0) AS measured_share,
           coalesce(sum(queries) FILTER (behind > 300), 0) / nullif(sum(queries) FILTER (behind IS NOT NULL), 0) AS over_5_minutes_share
    FROM deployment_days GROUP BY day, indexer
) USING (day, indexer);
