import { indexer, type Transfer } from "envio";

indexer.onEvent(
  {
    contract: "Token",
    event: "Transfer",
    // Any other transaction field would cost a request for each transaction.
    fields: { block: ["timestamp"], transaction: ["hash"] },
  },
  async ({ event, context }): Promise<void> => {
    const row: Transfer = {
      id: `${event.block.number}-${event.logIndex}`,
      blockNumber: event.block.number,
      timestamp: event.block.timestamp,
      txHash: event.transaction.hash,
      logIndex: event.logIndex,
      from: event.params.from,
      to: event.params.to,
      value: event.params.value,
    };
    context.Transfer.set(row);
  },
);
