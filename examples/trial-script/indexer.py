"""Index a token's transfers into SQLite, from MYNAH_FROM to MYNAH_TO.

With SKIP_REORG_CHECK=1 it has the most common bug of all: it takes every block for final.
"""

import http.client
import json
import os
import sqlite3
import sys
import time
import urllib.request
from typing import Any

TRANSFER = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"
SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS transfers (block_number, log_index, value, PRIMARY KEY (block_number, log_index));
CREATE TABLE IF NOT EXISTS checkpoints (number PRIMARY KEY, hash);
"""


def call(method: str, *params: object) -> Any:
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    request = urllib.request.Request(os.environ["MYNAH_RPC"], body, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request, timeout=30) as response:
        answer = json.load(response)
    if answer.get("result") is None:
        raise ValueError(f"{method} failed: {answer.get('error')}")
    return answer["result"]


def block_hash(number: int) -> str:
    return str(call("eth_getBlockByNumber", hex(number), False)["hash"])


def step(db: sqlite3.Connection, window: int) -> bool:
    """Index the next blocks, or undo the last ones if they were orphaned. Return whether all are done."""
    start, end = int(os.environ["MYNAH_FROM"]), int(os.environ["MYNAH_TO"])
    checkpoint = db.execute("SELECT number, hash FROM checkpoints ORDER BY number DESC").fetchone()
    first = checkpoint[0] + 1 if checkpoint else start
    last = min(first + window - 1, int(call("eth_blockNumber"), 16), end)
    if first > last:
        time.sleep(0.05)
        return first > end

    # The hash is read first. If a reorg comes after that, the next step finds the hash stale.
    last_hash = block_hash(last)
    if checkpoint and not os.environ.get("SKIP_REORG_CHECK") and block_hash(checkpoint[0]) != checkpoint[1]:
        with db:
            db.execute("DELETE FROM checkpoints WHERE number = ?", [checkpoint[0]])
            db.execute("DELETE FROM transfers WHERE block_number > (SELECT coalesce(max(number), -1) FROM checkpoints)")
        return False

    wanted = {"fromBlock": hex(first), "toBlock": hex(last), "address": os.environ["TOKEN"], "topics": [TRANSFER]}
    logs = call("eth_getLogs", wanted)
    rows = [(int(log["blockNumber"], 16), int(log["logIndex"], 16), str(int(log["data"], 16))) for log in logs]
    # The rows and the checkpoint are one transaction, so a kill cannot part them.
    with db:
        db.executemany("INSERT OR IGNORE INTO transfers VALUES (?, ?, ?)", rows)
        db.execute("INSERT INTO checkpoints VALUES (?, ?)", [last, last_hash])
    return False


def main() -> None:
    db = sqlite3.connect(os.path.join(os.environ["MYNAH_SCRATCH"], "index.db"))
    db.executescript(SCHEMA)
    window = 100
    while True:
        try:
            if step(db, window):
                return
        except (OSError, ValueError, http.client.HTTPException) as error:
            print(error, file=sys.stderr)
            window = max(1, window // 2)
            time.sleep(0.1)


if __name__ == "__main__":
    main()
