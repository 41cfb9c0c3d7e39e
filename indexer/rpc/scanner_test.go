package rpc

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/indexer/evm"
)

func syntheticLogs(count int) string {
	logs := make([]string, count)
	for i := range logs {
		word := fmt.Sprintf("0x%064x", (i+1)*7919)
		logs[i] = fmt.Sprintf(`{"address":"%s","topics":["%s","%[2]s","%[2]s"],"data":"%[2]s","blockNumber":"%#[3]x","blockTimestamp":"0x6553f100",`+
			`"transactionHash":"%[2]s","transactionIndex":"0x1","blockHash":"%[2]s","logIndex":"%#[3]x","removed":false}`, word[:42], word, i+1)
	}
	return "[" + strings.Join(logs, ",") + "]"
}

// logsByLibrary is the quickest plain way to read logs with jx and go-ethereum's hex types.
func logsByLibrary(text []byte, logs []evm.Log) ([]evm.Log, error) {
	err := jx.DecodeBytes(text).Arr(func(d *jx.Decoder) error {
		logs = append(logs, evm.Log{})
		log := &logs[len(logs)-1]
		into := func(value interface{ UnmarshalText([]byte) error }) error {
			text, err := d.StrBytes()
			if err != nil {
				return err
			}
			return value.UnmarshalText(text)
		}

		return d.ObjBytes(func(d *jx.Decoder, key []byte) error {
			switch string(key) {
			case "address":
				return into(&log.Address)
			case "topics":
				return d.Arr(func(*jx.Decoder) error {
					log.NumTopics++
					return into(&log.Topics[log.NumTopics-1])
				})
			case "data":
				return into((*hexutil.Bytes)(&log.Data))
			case "blockNumber":
				return into((*hexutil.Uint64)(&log.Block))
			case "blockTimestamp":
				return into((*hexutil.Uint64)(&log.Time))
			case "transactionHash":
				return into(&log.TxHash)
			case "transactionIndex":
				return into((*hexutil.Uint64)(&log.TxIndex))
			case "blockHash":
				return into(&log.BlockHash)
			case "logIndex":
				return into((*hexutil.Uint64)(&log.Index))
			}
			return d.Skip()
		})
	})
	return logs, err
}

func BenchmarkParseLogs(b *testing.B) {
	text := syntheticLogs(1000)
	data := []byte(text)
	var ours, theirs []evm.Log
	var ourTime, theirTime time.Duration

	for b.Loop() {
		started := time.Now()
		ours, _ = readAnswer(text, func(s *scanner) []evm.Log { return s.logs(ours[:0]) })
		ourTime += time.Since(started)

		started = time.Now()
		theirs, _ = logsByLibrary(data, theirs[:0])
		theirTime += time.Since(started)
	}

	if len(ours) != 1000 || len(theirs) != 1000 || !ours[999].Equal(&theirs[999]) {
		b.Fatalf("the two read other logs: %d and %d", len(ours), len(theirs))
	}
	b.ReportMetric(float64(theirTime)/float64(ourTime), "x-library")
}
