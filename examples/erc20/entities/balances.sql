-- What each holder has gained or lost, exactly. Over a token's whole history that is the balance.
SELECT holder, sum(change) AS balance, count(*) AS transfers
FROM (
    SELECT "to" AS holder, value_big AS change FROM token__transfer
    UNION ALL
    SELECT "from", -value_big FROM token__transfer
)
GROUP BY holder;
