-- The seconds between blocks. On other chains, blocks behind cannot be turned into seconds.
CREATE VIEW block_times AS
FROM (VALUES ('mainnet', 12::DOUBLE), ('gnosis', 5), ('bsc', 3), ('base', 2), ('arbitrum-one', 0.25)) AS known (chain, block_seconds);
