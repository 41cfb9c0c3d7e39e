SELECT (SELECT count(*) FROM factory__pair_created) AS pairs, (SELECT count(*) FROM pair__swap) AS swaps;
