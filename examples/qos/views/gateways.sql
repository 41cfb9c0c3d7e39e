CREATE VIEW gateway_days AS
SELECT day, sum(query_count) AS queries, sum(total_query_fees::DOUBLE) AS fees,
       sum(gateway_query_success_rate::DOUBLE * query_count) / nullif(sum(query_count), 0) AS success_rate,
       sum(avg_gateway_latency_ms::DOUBLE * query_count) / nullif(sum(query_count), 0) AS latency_ms,
       count(DISTINCT bucket) AS buckets
FROM results JOIN (FROM buckets WHERE topic = 'results') USING (block_number, tx_index)
GROUP BY day;
