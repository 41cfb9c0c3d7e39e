SELECT count(*) AS transfers FROM lbtc__transfer;
