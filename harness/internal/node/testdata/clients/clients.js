// Reads and watches served tapes with viem and ethers. Its one argument is an Expected, as JSON.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Contract, JsonRpcProvider, WebSocketProvider } from "ethers";
import { createPublicClient, http, parseAbiItem, webSocket } from "viem";

/**
 * @typedef {object} Expected
 * @property {string} still The URL of a backfill's tape, whose head stands still.
 * @property {number} chainId
 * @property {number} head
 * @property {`0x${string}`} headHash
 * @property {`0x${string}`} token
 * @property {number} transfers How many the token has on that tape.
 * @property {string} played The URL of a live recording. A request for /step moves its head.
 * @property {number} steps
 * @property {string[]} watched The logs that a watcher holds in the end, as "blockHash logIndex".
 */

/** @type {Expected} */
const expected = JSON.parse(process.argv[2]);
const signature = "event Transfer(address indexed from, address indexed to, uint256 value)";
const event = parseAbiItem(signature);
const address = expected.token;

async function readWithViem() {
  const client = createPublicClient({ transport: http(expected.still, { batch: true }) });
  assert.equal(await client.getChainId(), expected.chainId);
  assert.equal(await client.getBlockNumber(), BigInt(expected.head));
  assert.equal((await client.getBlock()).hash, expected.headHash);
  assert.equal((await client.getBlock({ blockTag: "finalized" })).hash, expected.headHash);
  assert.equal((await client.getBlock({ blockHash: expected.headHash })).number, BigInt(expected.head));

  const logs = await client.getLogs({ address, event, fromBlock: 1n });
  assert.equal(logs.length, expected.transfers);
  const filter = await client.createEventFilter({ address, event, fromBlock: 1n });
  assert.deepEqual(await client.getFilterLogs({ filter }), logs);
  assert.ok(await client.uninstallFilter({ filter }));

  const { blockHash, transactionHash: hash } = logs[0];
  assert.deepEqual((await client.getLogs({ address, event, blockHash }))[0], logs[0]);
  assert.equal((await client.getTransaction({ hash })).blockHash, blockHash);
  assert.equal((await client.getTransactionReceipt({ hash })).blockHash, blockHash);
  assert.ok((await client.getBlockTransactionCount({ blockHash })) > 0);
}

async function readWithEthers() {
  const provider = new JsonRpcProvider(expected.still);
  assert.equal((await provider.getNetwork()).chainId, BigInt(expected.chainId));
  assert.equal(await provider.send("net_version", []), String(expected.chainId));
  assert.equal(await provider.getBlockNumber(), expected.head);
  assert.equal((await provider.getBlock("latest", true))?.hash, expected.headHash);

  const logs = await new Contract(address, [signature], provider).queryFilter("Transfer", 1);
  assert.equal(logs.length, expected.transfers);
  const [log] = logs;
  assert.equal((await log.getBlock()).number, log.blockNumber);
  assert.equal((await log.getTransaction()).blockHash, log.blockHash);
  assert.equal(await (await log.getTransactionReceipt()).confirmations(), expected.head - log.blockNumber + 1);
}

/** The logs that one watcher holds. */
class Ledger {
  /** @type {Set<string>} */
  logs = new Set();
  removed = 0;

  /** @param {{ blockHash: string | null, removed: boolean, index?: number, logIndex?: number | null }} log */
  take(log) {
    const name = `${log.blockHash} ${log.index ?? log.logIndex}`;
    assert.equal(this.logs.has(name), log.removed, `${name} was sent twice, or removed without being sent`);
    if (log.removed) {
      this.logs.delete(name);
      this.removed++;
    } else {
      this.logs.add(name);
    }
  }

  /** @param {string[]} names */
  holds(names) {
    return this.logs.size === names.length && names.every((name) => this.logs.has(name));
  }
}

/** @param {import("viem").Transport} transport */
async function watchWithViem(transport) {
  const ledger = new Ledger();
  const client = createPublicClient({ transport, pollingInterval: 20 });
  client.watchEvent({
    address,
    event,
    onLogs: (logs) => {
      for (const log of logs) ledger.take(log);
    },
    onError: (error) => assert.fail(error),
  });
  return ledger;
}

/** @param {JsonRpcProvider | WebSocketProvider} provider */
async function watchWithEthers(provider) {
  const ledger = new Ledger();
  await new Contract(address, [signature], provider).on("Transfer", (_from, _to, _value, { log }) => {
    ledger.take(log);
    // ethers tells of a removed log only those who listen for that very log, with all of its fields.
    provider.once({ orphan: "drop-log", log: { ...log.toJSON(), removed: true } }, (removed) => ledger.take(removed));
  });
  return ledger;
}

async function watch() {
  const socket = expected.played.replace("http", "ws");
  const polling = new JsonRpcProvider(expected.played);
  const ledgers = {
    "viem over HTTP": await watchWithViem(http(expected.played)),
    "viem over a WebSocket": await watchWithViem(webSocket(socket)),
    "ethers over HTTP": await watchWithEthers(polling),
    "ethers over a WebSocket": await watchWithEthers(new WebSocketProvider(socket)),
  };

  // The server holds each step until all four watchers are in place, and answers with the logs that they must then reach.
  for (let step = 0; step < expected.steps; step++) {
    const names = /** @type {string[]} */ (await (await fetch(`${expected.played}/step`)).json());
    for (const [name, ledger] of Object.entries(ledgers)) {
      for (const deadline = Date.now() + 60_000; !ledger.holds(names); await sleep(5)) {
        assert.ok(Date.now() < deadline, `${name} has ${ledger.logs.size} logs at step ${step}, not these ${names.length}`);
        // ethers polls its filter at the next block that it notices, but here none comes until it has polled.
        await polling.emit("block", 0);
      }
    }
  }
  for (const [name, ledger] of Object.entries(ledgers)) {
    assert.ok(ledger.holds(expected.watched) && ledger.removed > 0, `${name} saw no reorg, or ended with other logs`);
  }
}

await readWithViem();
await readWithEthers();
await watch();
process.exit(0);
