SELECT count(*) AS swaps FROM swaps;
