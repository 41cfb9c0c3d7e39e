SELECT count(*) AS transactions FROM gas_spent;
