package reference

import (
	"encoding/json"
	"strconv"
)

type blockHeader struct {
	Hash         string            `json:"hash"`
	ParentHash   string            `json:"parentHash"`
	Miner        string            `json:"miner"`
	Timestamp    quantity          `json:"timestamp"`
	GasUsed      quantity          `json:"gasUsed"`
	GasLimit     quantity          `json:"gasLimit"`
	BaseFee      quantity          `json:"baseFeePerGas"`
	Size         quantity          `json:"size"`
	Transactions []json.RawMessage `json:"transactions"`
}

// blockRows is one block's rows so far, and the answers that need not be asked for again.
type blockRows struct {
	source     Source
	number     uint64
	timestamps bool
	tables     map[string][]Row
	// logged holds the hashes of the transactions whose logs gave rows.
	logged      map[string]bool
	knownHeader *blockHeader
	callResults map[[2]string]*string // by address and calldata; nil for a revert
}

func (b *blockRows) header() (header *blockHeader, err error) {
	if b.knownHeader == nil {
		b.knownHeader, err = ask[blockHeader](b.source, "eth_getBlockByNumber", hexNumber(b.number), false)
	}
	return b.knownHeader, err
}

func (b *blockRows) add(table string, row Row) {
	b.tables[table] = append(b.tables[table], row)
}

// stamp sets the block's columns.
func (b *blockRows) stamp(row Row, hash string, timestamp *string) Row {
	row["block_number"] = new(strconv.FormatUint(b.number, 10))
	row["block_hash"] = hexOrNull(hash)
	if b.timestamps {
		row["block_timestamp"] = timestamp
	}
	return row
}

func (b *blockRows) addHeader() error {
	header, err := b.header()
	if err != nil {
		return err
	}

	var count *string
	if header.Transactions != nil {
		count = new(strconv.Itoa(len(header.Transactions)))
	}

	b.add("blocks", b.stamp(Row{
		"block_timestamp":   header.Timestamp.value(),
		"parent_hash":       hexOrNull(header.ParentHash),
		"miner":             addressOrNull(header.Miner),
		"gas_used":          header.GasUsed.value(),
		"gas_limit":         header.GasLimit.value(),
		"base_fee_per_gas":  header.BaseFee.value(),
		"size":              header.Size.value(),
		"transaction_count": count,
	}, header.Hash, header.Timestamp.value()))
	return nil
}
