-- The factory counts its pairs, so a lost event shows as a gap.
SELECT count(*) AS seen, max(count_big) AS counted FROM factory__pair_created HAVING counted IS DISTINCT FROM seen;
