import { EvmBatchProcessor } from "@subsquid/evm-processor";
import { TypeormDatabase } from "@subsquid/typeorm-store";
import { Transfer } from "./model";

const token = "0x751abf02072f8cd155ca5f575d0f95c573521e4c";
const transferTopic = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef";

// No gateway is set, so every block comes from the node.
const processor = new EvmBatchProcessor()
  .setRpcEndpoint(process.env.MYNAH_RPC)
  .setRpcDataIngestionSettings({ headPollInterval: 1000 })
  .setFinalityConfirmation(64)
  .setBlockRange({ from: 1 })
  .setFields({ log: { transactionHash: true } })
  .addLog({ address: [token], topic0: [transferTopic] });

const address = (topic: string): string => `0x${topic.slice(-40)}`;

processor.run(new TypeormDatabase(), async ({ blocks, store }): Promise<void> => {
  const rows: Transfer[] = blocks.flatMap(({ header, logs }) =>
    logs.map((log) =>
      Object.assign(new Transfer(), {
        id: `${header.height}-${log.logIndex}`,
        blockNumber: header.height,
        timestamp: header.timestamp / 1000,
        txHash: log.transactionHash,
        logIndex: log.logIndex,
        from: address(log.topics[1]),
        to: address(log.topics[2]),
        value: BigInt(log.data).toString(),
      }),
    ),
  );
  await store.insert(rows);
});
