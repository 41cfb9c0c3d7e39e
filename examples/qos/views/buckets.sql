-- Every posting of a listed publisher. A bucket belongs to the day of its start.
CREATE VIEW postings AS
SELECT topic, block_number, tx_index, cid, status, bucket, make_timestamp(bucket * 1000000)::DATE AS day
FROM (
    SELECT 'attempts' AS topic, * FROM attempt_documents
    UNION ALL
    SELECT 'results', * FROM result_documents
) JOIN (
    SELECT block_number, tx_index, try((decode(unhex(_payload[3:])) ->> 'timestamp')::BIGINT) - 300 AS bucket
    FROM oracle__call_submit_qo_s_payload
) USING (block_number, tx_index);

-- A bucket counts once, from its first whole document.
CREATE VIEW buckets AS
SELECT topic, day, bucket, block_number, tx_index FROM postings
WHERE status = 'stored' AND bucket IS NOT NULL
QUALIFY row_number() OVER (PARTITION BY topic, day, bucket ORDER BY block_number, tx_index) = 1;

-- Days with no posting at all have no row: a gap, never a zero.
CREATE VIEW days AS
SELECT day,
       count(DISTINCT bucket) FILTER (topic = 'attempts' AND status = 'stored') AS attempt_buckets,
       count(DISTINCT bucket) FILTER (topic = 'results' AND status = 'stored') AS result_buckets,
       max(block_number) <= (SELECT sealed_through FROM _dataset)
           AND count(*) FILTER (status = 'unresolved') = 0
           AND day < (SELECT max(day) FROM postings) AS settled
FROM postings GROUP BY day;
