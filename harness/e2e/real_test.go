package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http/httptest"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	gethabi "github.com/ethereum/go-ethereum/accounts/abi"
	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/google/go-cmp/cmp"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
)

// realRuns returns the corpus's runs of consecutive blocks that come with their logs.
func realRuns(t *testing.T) map[string][]*Block {
	runs := map[string][]*Block{}
	for _, dir := range Corpus(t, "polygon-follow/*/canonical") {
		for _, file := range Must(filepath.Glob(dir + "/*"))(t) {
			runs[dir] = append(runs[dir], ReadBlock(t, file))
		}
	}
	for _, file := range append(Corpus(t, "blocks/*/*"), Corpus(t, "blocks-nonstandard/*/*")...) {
		runs[file] = []*Block{ReadBlock(t, file)}
	}
	return runs
}

// commonEvents is a nest of well-known events, from any emitter.
func commonEvents(t *testing.T, more string) nest.Bundle {
	files := nest.Bundle{"nest.toml": "[nest]\nname = \"real\"\nchain = \"mainnet\"\nchain_id = 1\nseal_span = 16\n" + more}
	for _, file := range Corpus(t, "abis/array/*.json") {
		alias := strings.ReplaceAll(strings.TrimSuffix(filepath.Base(file), ".json"), "-", "_")
		files[alias+".json"] = string(ReadFile(t, file))
		files["nest.toml"] += fmt.Sprintf("\n[[contracts]]\nalias = %q\nabi = \"%s.json\"\n", alias, alias)
	}
	return files
}

// roundTrip records from a server, stops it, and replays on every path.
func roundTrip(t *testing.T, n *nest.Nest, url string, from uint64, stop func()) *segment.Dataset {
	t.Helper()
	o, tape := liveRun(n, nil), newTape(t, t.TempDir())
	o.Settings.Endpoints, o.Settings.Window, o.From, o.Clock = []string{url}, 11, &from, nil
	_, err := record(t, background, o, tape)
	if stop(); err != nil {
		t.Fatal(err)
	}
	pathsAgree(t, tape, hashes(t, o.FS, data))
	return Must(segment.Open(o.FS, data))(t)
}

func spell(t Failer, value any) any {
	switch v := reflect.ValueOf(value); {
	case v.Kind() == reflect.Array || v.Type() == reflect.TypeFor[[]byte]():
		return fmt.Sprintf("0x%x", value)
	case v.Kind() == reflect.Slice:
		list := []any{}
		for i := range v.Len() {
			list = append(list, spell(t, v.Index(i).Interface()))
		}
		return string(Must(json.Marshal(list))(t))
	}
	return fmt.Sprint(value)
}

// gethRows decodes logs with go-ethereum's abi package, as the rows of one event's table.
func gethRows(t Failer, event gethabi.Event, emitters []common.Address, blocks []*Block) (rows []map[string]string) {
	indexed := slices.DeleteFunc(slices.Clone(event.Inputs), func(a gethabi.Argument) bool { return !a.Indexed })
	for _, b := range blocks {
		for _, raw := range b.Logs {
			var log struct {
				Address                                     common.Address
				Topics                                      []common.Hash
				Data                                        hexutil.Bytes
				TransactionHash, TransactionIndex, LogIndex string
			}
			Check(t, json.Unmarshal(raw, &log))
			values := map[string]any{}
			if len(log.Topics) != 1+len(indexed) || log.Topics[0] != event.ID || len(emitters) > 0 && !slices.Contains(emitters, log.Address) ||
				event.Inputs.UnpackIntoMap(values, log.Data) != nil || gethabi.ParseTopicsIntoMap(values, indexed, log.Topics[1:]) != nil {
				continue
			}
			maps.Copy(values, map[string]any{
				"block_number": b.Number, "block_hash": b.Hash, "block_timestamp": b.Time, "address": log.Address,
				"tx_hash": log.TransactionHash, "tx_index": Quantity(t, log.TransactionIndex), "log_index": Quantity(t, log.LogIndex),
			})
			row := map[string]string{}
			for name, value := range values {
				row[name] = spell(t, value).(string)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func storedRows(t Failer, d *segment.Dataset, name string) (all []map[string]string) {
	for _, cut := range d.Cuts {
		for _, table := range Must(d.ReadCut(cut))(t).Tables {
			for row := 0; table.Name == name && row < table.Len(); row++ {
				all = append(all, table.Row(row))
			}
		}
	}
	return all
}

// equalsGeth compares the tables of a nest's contracts, and returns how many rows they hold.
func equalsGeth(t *testing.T, files nest.Bundle, d *segment.Dataset, blocks []*Block) (compared int) {
	t.Helper()
	for _, s := range Must(nest.Load(files))(t).Sources {
		contract := Must(gethabi.JSON(strings.NewReader(string(Must(abi.Parse([]byte(files[s.Name+".json"])))(t).JSON))))(t)
		for _, event := range s.Events {
			want := gethRows(t, *Must(contract.EventByID(event.ID))(t), s.Addresses, blocks)
			if diff := cmp.Diff(want, storedRows(t, d, event.Table.Name)); diff != "" {
				t.Errorf("block %d on, %s: %s", blocks[0].Number, event.Table.Name, diff)
			}
			compared += len(want)
		}
	}
	return compared
}

func TestRealBlocksReplayToTheRowsThatGethDecodes(t *testing.T) {
	t.Parallel()
	files, compared := commonEvents(t, ""), 0
	for _, blocks := range realRuns(t) {
		server := httptest.NewServer(&Node{ChainID: 1, Blocks: blocks})
		compared += equalsGeth(t, files, roundTrip(t, Must(nest.Load(files))(t), server.URL, blocks[0].Number, server.Close), blocks)
	}
	if t.Logf("%d rows compared", compared); compared < 3000 {
		t.Error("too few")
	}
}
