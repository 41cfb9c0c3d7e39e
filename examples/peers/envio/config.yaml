name: peer-envio
# Checksums cost a hash for each address, and the others store none.
address_format: lowercase
contracts:
  - name: Token
    events:
      - event: Transfer(address indexed from, address indexed to, uint256 value)
chains:
  - id: 6962424
    start_block: 1
    rpc:
      # Code generation reads this file outside a trial, and needs some URL.
      - url: ${MYNAH_RPC:-http://127.0.0.1:8545}
        for: sync
    contracts:
      - name: Token
        address: "0x751Abf02072f8CD155CA5f575D0F95c573521e4c"
