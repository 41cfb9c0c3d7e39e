package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/text/encoding/unicode"

	"github.com/mynah-indexer/mynah/harness/internal/cli"
	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/harness/sim"
	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/parity"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

func builtinParity(t Failer, r replay.Options, d *segment.Dataset) *reports.Report {
	report := reports.New("parity")
	report.Add(Must(parity.Builtin(background, r.Tape, r.Nest, d))(t)...)
	return report
}

func TestBuiltinParityNamesPlantedFaults(t *testing.T) {
	t.Parallel()
	tape := newTape(t, t.TempDir())
	Must(record(t, background, liveRun(simNest(t, rich, "seal_span = 40"), sim.Node{Chain: rich}), tape))(t)
	largest := regexp.MustCompile(`(\{[^{]*"data":"0x)f{64}("[^}]*"logIndex":"0x)(\w+"[^}]*\})`)
	// 2^256 - 1 - 10^8 differs from the largest value in its 70th digit alone.
	offByOne := strings.Repeat("f", 56) + "fa0a1eff"
	for want, planted := range map[string]string{
		"missing from the dataset":   `{"removed":true}`,
		"missing from the reference": "$0,${1}" + offByOne + "${2}ff${3}",
		"duplicate key":              "$0,${1}" + offByOne + "${2}${3}",
		"value is 115792089237316195423570985008687907853269984665640564039457584007913029639935 in the dataset": "${1}" + offByOne + "${2}${3}",
	} {
		r := replayRun(t, tape)
		r.Wrap = func(next http.RoundTripper) http.RoundTripper {
			return EditAnswers(next, func(_, answer string) string { return largest.ReplaceAllString(answer, planted) })
		}
		_, err := replay.Backfill(background, r)
		WantError(t, err, "digest differs")
		report := builtinParity(t, r, Must(segment.Open(r.FS, data))(t))
		if report.Status != reports.Fail || !strings.Contains(text(t, report), want) || !strings.Contains(text(t, report), "the first is in block") {
			t.Errorf("expected %q in\n%s", want, text(t, report))
		}
	}
}

func jsonLines(t Failer, path string) (rows []map[string]any) {
	decoder := json.NewDecoder(strings.NewReader(string(ReadFile(t, path))))
	for decoder.UseNumber(); decoder.More(); {
		var row map[string]any
		Check(t, decoder.Decode(&row))
		rows = append(rows, row)
	}
	return rows
}

func TestTransfersEqualEthereumETLs(t *testing.T) {
	t.Parallel()
	dir, node := Corpus(t, "ethereum-etl/test_stream/blocks_17173049_17173050")[0], &Node{ChainID: 1}
	hex := func(n any) string { return fmt.Sprintf("%#x", Quantity(t, fmt.Sprint(n))) }
	for _, b := range jsonLines(t, dir+"/expected_blocks.json") {
		node.Blocks = append(node.Blocks, &Block{Number: Quantity(t, fmt.Sprint(b["number"])), Hash: b["hash"].(string),
			Block: Must(json.Marshal(map[string]any{"number": hex(b["number"]), "hash": b["hash"], "timestamp": hex(b["timestamp"])}))(t)})
	}
	for _, l := range jsonLines(t, dir+"/expected_logs.json") {
		b := node.Blocks[Quantity(t, hex(l["block_number"]))-17173049]
		b.Logs = append(b.Logs, Must(json.Marshal(map[string]any{
			"address": l["address"], "topics": l["topics"], "data": l["data"], "blockNumber": hex(l["block_number"]), "blockHash": l["block_hash"],
			"transactionHash": l["transaction_hash"], "transactionIndex": hex(l["transaction_index"]), "logIndex": hex(l["log_index"]),
		}))(t))
	}
	server, work := httptest.NewServer(node), t.TempDir()
	defer server.Close()
	files := commonEvents(t, "")
	files["parity.toml"] = fmt.Sprintf(`[[references]]
name = "ethereum-etl"
file = %q
key = ["block_number", "log_index"]
columns = {tx_hash = "transaction_hash", address = "token_address", from = "from_address", to = "to_address"}
query = "SELECT * EXCLUDE (tx_index, value_big, value_dec, value_overflow) FROM erc20__transfer UNION ALL SELECT * EXCLUDE (tx_index, tokenId_big, tokenId_dec, tokenId_overflow) FROM erc721__transfer"`,
		dir+"/expected_token_transfers.json")
	Check(t, files.WriteTo(work))
	mynah(t, 0, "backfill", "--dir", work, "--rpc", server.URL, "--from", "17173049", "--record", work+"/t.tape")
	if out := mynah(t, 0, "parity", "--dir", work, "--replay", work+"/t.tape"); !strings.Contains(out, "PASS    parity with ethereum-etl: 291 rows compared") {
		t.Error(out)
	}
}

// mynah runs a command in this process, and returns all that it printed.
func mynah(t *testing.T, wantExit int, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if code := cli.Run(t.Context(), args, &stdout, &stderr); code != wantExit {
		t.Fatalf("mynah %v: exit %d\n%s%s", args, code, &stdout, &stderr)
	}
	return stdout.String() + stderr.String()
}

const ourRows = `FROM (VALUES (7, '0xabcd', '115792089237316195423570985008687907853269984665640564039457584007913129639935'::BIGNUM, 0.5::DOUBLE, '=x', DATE '2026-01-02'),
	(1200, '0x00ff', -1500, 1234.25, '', DATE '2026-03-04')) t(block_number, tx_hash, value, rate, note, day)`

const cleanCSV = "block_number,tx_hash,value,rate,note,day\n7,0xabcd,115792089237316195423570985008687907853269984665640564039457584007913129639935,0.5,'=x,2026-01-02\n1200,0x00ff,-1500,1234.25,,2026-03-04\n"

func comparer(t *testing.T) (dir string, compare func(parity.Reference, string) string) {
	o := onDisk(t, small, small.Nest(""))
	Must(live.Backfill(background, o))(t)
	dir = t.TempDir()
	runner := parity.Runner{Engine: openEngine(t, o, query.DefaultLimits()), Files: nest.Dir(dir)}
	return dir, func(ref parity.Reference, contents string) string {
		if ref.Query, ref.Key = ourRows, []string{"block_number", "TX_HASH"}; ref.File == "" && ref.Command == nil {
			ref.File = "theirs"
		}
		Check(t, os.WriteFile(filepath.Join(dir, "theirs"), []byte(contents), 0o644))
		check, err := runner.Compare(background, ref)
		return fmt.Sprint(check.Status, " ", check.Summary, check.Details, err)
	}
}

func TestReferencesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	dir, compare := comparer(t)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanCSV) }
	largest := regexp.MustCompile(`\d{78}`).FindString(cleanCSV)
	object := `{"blockNumber":"0x7","txHash":"ABCD","value":` + largest + `,"rate":5e-1,"note":"=x","day":"2026-01-02T00:00:00Z"}` +
		"\n" + `{"blockNumber":1200,"txHash":"0X00FF","value":"-1.5e3","rate":1234.250,"note":"","day":"2026-03-04","more":{"a":1}}`
	for _, file := range []string{
		cleanCSV, edit(",", "\t"), edit(",", "|"), edit(",", ";", ".", ","), edit("\n", "\r\n"), "\ufeff" + cleanCSV, "sep=;\n" + edit(",", ";"),
		Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanCSV))(t),
		"Transfers \"of 2026\",,\n\n" + edit("\n", "\n,,,,,\n\n"), edit("block_number", "Block Number", "tx_hash", " TX_HASH"), edit("\n", ",\n"),
		edit("0xabcd", `\xABCD`, "1200", "1200.0", "1234.25", `"1,234.25"`, ",-1500", ", -1 500"), object, "[" + strings.Replace(object, "\n", ",", 1) + "]",
	} {
		if got := compare(parity.Reference{}, file); !strings.HasPrefix(got, "pass 2 rows compared") {
			t.Errorf("%q: %s", file, got)
		}
	}
	db := Must(sql.Open("duckdb", ""))(t)
	defer db.Close()
	Must(db.ExecContext(t.Context(), fmt.Sprintf("COPY (SELECT block_number::UINTEGER AS block_number, unhex(tx_hash[3:]) AS tx_hash, value::VARCHAR AS value, rate::DECIMAL(30,4) AS rate, note, day::TIMESTAMP AS day %s) TO '%s/r.parquet'", ourRows, dir)))(t)
	for _, ref := range []parity.Reference{{File: "r.parquet"}, {Command: []string{"cat", "theirs"}}} {
		if got := compare(ref, cleanCSV); !strings.HasPrefix(got, "pass 2 rows compared") {
			t.Errorf("%v: %s", ref, got)
		}
	}
	for file, want := range map[string]string{
		edit("1200", `"1,200"`):              `row 3, column block_number: in "1,200" the comma could mark thousands or decimals`,
		edit("2026-03-04", "3/4/2026"):       "day or the month first",
		edit("value", "amount"):              `no column "value"`,
		edit("note", "Rate", "rate", "RATE"): `two columns could be "rate"`,
		edit("tx_hash", "id"):                "is a header with the key column",
		cleanCSV + "Total: 2 rows\n":         "line 4 has 1 fields",
		"[" + object[:40]:                    "not valid JSON",
		"":                                   "fail 0 rows compared; 2 missing from the reference",
		edit("913129", "913029"):             "fail 2 rows compared; 1 differ in value; the first is in block 7",
		edit("0.5", "0.4", ".25", ".2"):      "rate: median relative difference 0.1, p90 0.2",
		edit("1200", "1201"):                 "1 missing from the dataset, 1 missing from the reference",
		cleanCSV + "7,0xabcd,1,1,1,\n":       "1 duplicate keys in the reference",
	} {
		if got := compare(parity.Reference{}, file); !strings.Contains(got, want) {
			t.Errorf("%q: %s", file, got)
		}
	}
	near, known := edit("0.5", "0.5001"), []parity.Known{{Where: map[string]any{"tx_hash": "0xABCD"}, Problem: "rate", Reason: "they round"}}
	for _, c := range []struct {
		ref        parity.Reference
		file, want string
	}{
		{parity.Reference{Tolerance: map[string]parity.Tolerance{"rate": {Relative: 1e-3}}}, near, "pass"},
		{parity.Reference{Tolerance: map[string]parity.Tolerance{"rate": {Absolute: 1e-5}}}, near, "fail"},
		{parity.Reference{Known: known}, near, "pass 2 rows compared[known, 1 times: they round]"},
		{parity.Reference{Known: known}, cleanCSV, "fail 2 rows compared; 1 known differences no longer occur"},
		{parity.Reference{Command: []string{"false"}}, "", " [] parity with : false: exit status 1"},
	} {
		if got := compare(c.ref, c.file); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: %s", c.ref, got)
		}
	}
}

func TestASubgraphIsPagedAndTapedAndACommandNeverRunsFromATape(t *testing.T) {
	t.Parallel()
	var entities []map[string]any
	for block := range small.Blocks + 1 {
		for _, row := range small.Expected(block)["token__transfer"] {
			entities = append(entities, map[string]any{"id": fmt.Sprintf("%03d-%s", block, row["log_index"]), "amount": row["value"], "receiver": map[string]any{"id": row["to"]}})
		}
	}
	slices.SortFunc(entities, func(a, b map[string]any) int { return strings.Compare(a["id"].(string), b["id"].(string)) })
	subgraph := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked := RequestBody(r)
		if !strings.Contains(asked, "transfers(") || !strings.Contains(asked, "block: {number: 60}") || !strings.Contains(asked, "receiver { id }") {
			t.Error(asked)
		}
		after := append(regexp.MustCompile(`id_gt: \\"([\d-]+)`).FindStringSubmatch(asked), "", "")[1]
		rest := slices.DeleteFunc(slices.Clone(entities), func(e map[string]any) bool { return e["id"].(string) <= after })
		Report(t, json.NewEncoder(w).Encode(map[string]any{"data": map[string]any{"rows": rest[:min(len(rest), 40)]}}))
	}))
	node, dir := httptest.NewServer(tapes.Handler(sim.Node{Chain: small})), t.TempDir()
	defer node.Close()
	files, tape, mark := small.Nest(""), dir+"/t.tape", dir+"/ran"
	files["parity.toml"] = fmt.Sprintf(`[[references]]
name = "graph"
query = "SELECT printf('%%03d-%%d', block_number, log_index) AS id, value, \"to\" FROM token__transfer"
key = ["id"]
graphql = "%s/api/SECRETSECRET/subgraphs"
entity = "transfers"
columns = {value = "amount", to = "receiver.id"}
[[references]]
name = "script"
query = "SELECT 1 AS n"
key = ["n"]
command = ["sh", "-c", "touch %s; echo n; echo 1"]`, subgraph.URL, mark)
	Check(t, files.WriteTo(dir))
	mynah(t, 0, "backfill", "--dir", dir, "--rpc", node.URL, "--record", tape)
	if out := mynah(t, 3, "parity", "--dir", dir, "--replay", tape); !strings.Contains(out, "record the subgraph's answers with --record") {
		t.Error(out)
	}
	mynah(t, 0, "parity", "--dir", dir, "--replay", tape, "--record", tape)
	subgraph.Close()
	Check(t, os.Remove(mark))
	out := mynah(t, 3, "parity", "--dir", t.TempDir(), "--replay", tape)
	if _, err := vfs.Default.Stat(mark); err == nil || !strings.Contains(out, "PASS    parity with graph: 150 rows") || !strings.Contains(out, "may run no command") {
		t.Error(out)
	}
	if strings.Contains(fmt.Sprint(Must(replayRun(t, tape).Tape.Latest().Files())(t)), "SECRET") {
		t.Error("the subgraph's key is on the tape")
	}
}
