import { createConfig } from "ponder";
import { type Address, erc20Abi } from "viem";

// Ponder starts each endpoint at 20 requests a second. Listing the node many times
// lifts that to 1,000, so the run measures Ponder and not its rate limiter.
const rpc: string[] = Array(50).fill(process.env.PEER_RPC);

export default createConfig({
  database: { kind: "postgres" },
  chains: { synthetic: { id: 6962424, rpc } },
  contracts: {
    Token: {
      chain: "synthetic",
      abi: erc20Abi,
      address: process.env.PEER_TOKEN as Address,
      startBlock: 1,
      endBlock: Number(process.env.PEER_BLOCKS),
    },
  },
});
