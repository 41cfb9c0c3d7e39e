package segment

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/ethereum/go-ethereum/common"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

func transferTable(t testing.TB, blocks uint64) *rows.Table {
	n := tokenNest(t, "")
	return transfersIn(transfers(n, 1, blocks, 100))
}

func TestRoundAmountsAreSearchedForMatchesAndRandomOnesAreNot(t *testing.T) {
	t.Parallel()
	table := transferTable(t, 30)
	random := table.Columns[table.Index("value")].Bytes
	if !bytes.Equal(compressAmounts(nil, random), compressRandom(nil, random)) {
		t.Error("random amounts were searched")
	}

	var round []byte
	for i := range 1000 {
		round = fmt.Appendf(round, "%d000000000000000000%s", i, common.MaxHash.Big())
	}
	if size := len(compressAmounts(nil, round)); size > len(round)/10 {
		t.Errorf("%d bytes of round amounts take %d", len(round), size)
	}
}

// realApprovals returns the ERC-20 Approvals of the corpus's blocks, which have a Transfer's shape.
func realApprovals(t *testing.T) *rows.Table {
	const approval = "0x8c5be1e5ebec7d5bd14f71427d1e84f3dd0314c0f7b2291e5b200ac8c7c3b925"
	table := transferTable(t, 0)
	for _, path := range append(Corpus(t, "blocks/*/*"), Corpus(t, "polygon-follow/*/canonical/*")...) {
		block := ReadBlock(t, path)
		for _, raw := range block.Logs {
			var log struct {
				Address, Data, TransactionHash, TransactionIndex, LogIndex string
				Topics                                                     []string
			}
			Check(t, json.Unmarshal(raw, &log))
			if len(log.Topics) != 3 || log.Topics[0] != approval {
				continue
			}

			words := map[string]uint64{"block_number": block.Number, "tx_index": Quantity(t, log.TransactionIndex), "log_index": Quantity(t, log.LogIndex)}
			texts := map[string]string{
				"block_hash": block.Hash,
				"tx_hash":    log.TransactionHash,
				"address":    strings.ToLower(log.Address),
				"from":       "0x" + log.Topics[1][26:],
				"to":         "0x" + log.Topics[2][26:],
				"value":      new(big.Int).SetBytes(common.FromHex(log.Data)).String(),
			}
			for i, f := range table.Fields {
				if f.Type.IsText() {
					table.Columns[i].AddString(texts[f.Name])
				} else {
					table.Columns[i].AddWord(words[f.Name])
				}
			}
		}
	}
	return table
}

func TestRealApprovalsTakeAboutTheRoomThatDuckDBNeeds(t *testing.T) {
	t.Parallel()
	table := realApprovals(t)
	var file bytes.Buffer
	Check(t, Encode(&file, table))
	ours := filepath.Join(t.TempDir(), "ours.parquet")
	Check(t, os.WriteFile(ours, file.Bytes(), 0o644))

	db := Must(sql.Open("duckdb", ""))(t)
	defer db.Close()
	theirs := filepath.Join(t.TempDir(), "theirs.parquet")
	Must(db.ExecContext(t.Context(), fmt.Sprintf("COPY (FROM '%s') TO '%s' (COMPRESSION zstd)", ours, theirs)))(t)

	ratio := float64(file.Len()) / float64(len(ReadFile(t, theirs)))
	t.Logf("%d Approvals take %d bytes, which is %.2f times DuckDB's file", table.Len(), file.Len(), ratio)
	if table.Len() < 100 || ratio > 1.05 {
		t.Fail()
	}
}
