SELECT day, deployment FROM served_shares GROUP BY ALL HAVING abs(sum(served_share) - 1) > 1e-9;
