CREATE TABLE transfer (
    id text PRIMARY KEY,
    block_number int4 NOT NULL,
    timestamp int4 NOT NULL,
    tx_hash text NOT NULL,
    log_index int4 NOT NULL,
    "from" text NOT NULL,
    "to" text NOT NULL,
    value numeric NOT NULL
);
