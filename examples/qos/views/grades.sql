-- Each indexer on each deployment, over the 30 days that end with the dataset's last.
-- A day counts half as much for every 10 days of age, so queries is not a whole number.
CREATE VIEW recent_attempts AS
WITH recent_days AS (
    SELECT day, pow(0.5, age / 10) AS decay
    FROM (SELECT DISTINCT day, max(day) OVER () - day AS age FROM buckets WHERE topic = 'attempts')
    WHERE age < 30
), daily AS (
    SELECT day, indexer, deployment, any_value(chain) AS chain,
           sum(queries) AS queries, sum(successes) AS successes,
           sum(latency_ms * queries) AS total_latency_ms, sum(blocks_behind * queries) AS total_blocks_behind
    FROM counted_attempts SEMI JOIN recent_days USING (day)
    GROUP BY day, indexer, deployment
)
SELECT indexer, deployment, sum(decay * queries) AS queries,
       least(1, sum(decay * successes) / sum(decay * queries)) AS success_rate,
       sum(decay * total_latency_ms) / sum(decay * queries) AS latency_ms,
       sum(decay * total_blocks_behind) / sum(decay * queries) * any_value(block_seconds) AS lag
FROM daily JOIN recent_days USING (day) LEFT JOIN block_times USING (chain)
GROUP BY indexer, deployment
HAVING sum(daily.queries) > 0;

-- The three parts of a score, each from 0 to 1, for each indexer on each deployment.
CREATE VIEW deployment_scores AS
WITH bounded AS (
    -- The lower Wilson bound, in a form with no subtraction, so that no successes give exactly 0.
    SELECT *, success_rate * success_rate / (
               success_rate + 1.96 * 1.96 / (2 * queries)
               + 1.96 * sqrt(success_rate * (1 - success_rate) / queries + 1.96 * 1.96 / (4 * queries * queries))
           ) AS wilson
    FROM recent_attempts
), compared AS (
    SELECT *, queries / sum(queries) OVER peers AS served_share,
           count(*) FILTER (queries >= 100) OVER peers >= 3 AS has_peers,
           max(wilson) FILTER (queries >= 100) OVER peers AS best_wilson,
           min(lag) FILTER (queries >= 100) OVER peers AS least_lag,
           2.5 * median(latency_ms) OVER peers AS tau
    FROM bounded
    WINDOW peers AS (PARTITION BY deployment)
)
SELECT indexer, deployment, queries, served_share,
       CASE WHEN has_peers AND best_wilson > 0 AND best_wilson < 0.9 THEN least(1, wilson / best_wilson)
            ELSE wilson END AS reliability,
       CASE WHEN latency_ms = 0 THEN 1
            WHEN tau = 0 THEN 0
            ELSE exp(-latency_ms / tau) END AS latency,
       CASE WHEN lag IS NULL THEN 1
            WHEN has_peers THEN exp(-greatest(0, lag - least_lag) / 1800)
            ELSE exp(-lag / 1800) END AS freshness
FROM compared;

-- An indexer with no queries in the window has no row: it has no score, which is not a zero.
CREATE VIEW indexer_grades AS
WITH means AS (
    SELECT indexer,
           0.5 + 0.5 * count(*) FILTER (queries >= 100) / (count(*) FILTER (queries >= 100) + 3) AS coverage,
           weighted_avg(reliability * latency * sqrt(freshness), queries) AS quality,
           weighted_avg(reliability, queries) AS reliability,
           weighted_avg(latency, queries) AS latency,
           weighted_avg(freshness, queries) AS freshness
    FROM deployment_scores GROUP BY indexer
)
SELECT indexer, 100 * coverage * quality AS score,
       CASE WHEN score >= 75 THEN 'A' WHEN score >= 60 THEN 'B' WHEN score >= 45 THEN 'C' WHEN score >= 30 THEN 'D' ELSE 'F' END AS grade,
       reliability, latency, freshness, coverage
FROM means;

-- What holds each score down. points_lost is what the score would gain if that deployment were served perfectly.
CREATE VIEW grade_losses AS
SELECT indexer, deployment, queries,
       100 * coverage * queries / sum(queries) OVER (PARTITION BY indexer) * (1 - reliability * latency * sqrt(freshness)) AS points_lost,
       CASE WHEN reliability <= least(latency, sqrt(freshness)) THEN 'reliability'
            WHEN latency <= sqrt(freshness) THEN 'latency'
            ELSE 'freshness' END AS weakest,
       reliability, latency, freshness
FROM deployment_scores JOIN (SELECT indexer, coverage FROM indexer_grades) USING (indexer)
ORDER BY indexer, points_lost DESC, deployment;
