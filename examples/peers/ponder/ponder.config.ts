import { createConfig } from "ponder";
import { erc20Abi } from "viem";

// Code generation reads this file outside a trial, and needs some URL.
const rpc: string = process.env.MYNAH_RPC ?? "http://127.0.0.1:8545";

export default createConfig({
  database: { kind: "postgres" },
  chains: { synthetic: { id: 6962424, rpc } },
  contracts: {
    Token: {
      chain: "synthetic",
      abi: erc20Abi,
      address: "0x751Abf02072f8CD155CA5f575D0F95c573521e4c",
      startBlock: 1,
    },
  },
});
