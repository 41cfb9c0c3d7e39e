package stage

import (
	"github.com/mynah-indexer/mynah/tapes"
)

// Reading is what a request would tell a program. A scenario steers by it.
type Reading struct {
	// Polls says that the request looks for new blocks: it asks for the head, or for a block beyond it.
	Polls bool
	// Blocks says that it asks by number or hash for a block or a receipt that exists.
	Blocks bool
	// Logs lists what it asks for of the logs on the view's branch.
	Logs []LogRange
}

// LogRange is a run of blocks whose logs are asked for.
type LogRange struct {
	From, To uint64
	// Count is how many logs the answer has.
	Count int
}

// Read works out what the honest answers to some calls would tell.
func (v View) Read(calls []tapes.Call) Reading {
	var reading Reading
	for _, call := range calls {
		switch call.Method {
		case "eth_blockNumber":
			reading.Polls = true
		case "eth_getTransactionReceipt":
			reading.Blocks = true
		case "eth_getBlockByNumber", "eth_getBlockByHash", "eth_getBlockReceipts":
			v.readBlock(call, &reading)
		case "eth_getLogs":
			v.readLogs(call, &reading)
		}
	}
	return reading
}

func (v View) readBlock(call tapes.Call, reading *Reading) {
	var name blockName
	if arguments(call, &name) != nil {
		return
	}

	b := v.resolve(name)
	if b == nil || name.tag != "" {
		reading.Polls = true
	} else {
		reading.Blocks = true
	}
	if b != nil && call.Method == "eth_getBlockReceipts" && v.onBranch(b) {
		reading.Logs = append(reading.Logs, LogRange{From: b.number, To: b.number, Count: len(b.logs)})
	}
}

func (v View) readLogs(call tapes.Call, reading *Reading) {
	var f filter
	if arguments(call, &f) != nil {
		return
	}

	blocks, err := v.selected(f)
	if err != nil || f.BlockHash == nil && f.ToBlock.number == nil {
		reading.Polls = true
	}
	if len(blocks) > 0 && v.onBranch(blocks[0]) {
		reading.Logs = append(reading.Logs, LogRange{
			From:  blocks[0].number,
			To:    blocks[len(blocks)-1].number,
			Count: len(v.chain.logsIn(blocks, f)),
		})
	}
}
