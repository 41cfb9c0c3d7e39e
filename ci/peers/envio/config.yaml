name: peer-envio
# The range is final, so history for rollbacks would be wasted work.
rollback_on_reorg: false
# Checksums cost a hash for each address, and the others store none.
address_format: lowercase
contracts:
  - name: Token
    events:
      - event: Transfer(address indexed from, address indexed to, uint256 value)
chains:
  - id: 6962424
    start_block: 1
    end_block: ${PEER_BLOCKS}
    rpc:
      - url: ${PEER_RPC}
        for: sync
        # The default range spans this whole chain, which would make one huge answer.
        initial_block_interval: ${PEER_WINDOW}
        interval_ceiling: ${PEER_WINDOW}
    contracts:
      - name: Token
        address: "${PEER_TOKEN}"
