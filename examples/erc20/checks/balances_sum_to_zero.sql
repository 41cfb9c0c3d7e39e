SELECT sum(balance) AS total FROM balances HAVING total <> 0 OR total IS NULL;
