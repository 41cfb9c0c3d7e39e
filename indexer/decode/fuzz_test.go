package decode_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	. "github.com/mynah-indexer/mynah/harness/testkit"
	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/parity/reference"
)

// Both targets hold the decoder against the parity reference, which reads with go-ethereum's abi package and encoding/json.

// oneLog is a chain with one log, and with one document under every name.
type oneLog struct {
	topic          evm.Hash
	data, document []byte
}

func (s oneLog) Logs(_, _ uint64, take func(uint64, []json.RawMessage) error) error {
	return take(1, []json.RawMessage{fmt.Appendf(nil, `{"address":"0x%040x","topics":["%s"],"data":"0x%x","logIndex":0,"blockHash":"0x01","blockTimestamp":1}`, 0, s.topic, s.data)})
}
func (oneLog) Call(string, ...any) (json.RawMessage, error) { return nil, reference.ErrUnresolved }
func (s oneLog) Document(string, uint64) ([]byte, error)    { return s.document, nil }

func eventNest(inputs, more string) nest.Bundle {
	return nest.Bundle{
		"nest.toml": "[nest]\nname = \"f\"\nchain = \"f\"\nchain_id = 5\n[[contracts]]\nalias = \"c\"\nabi = \"c.json\"\n" + more,
		"c.json":    `[{"type":"event","name":"E","inputs":[` + inputs + `]}]`,
	}
}

func referenceRows(t *testing.T, files nest.Bundle, source oneLog, table string) (found []reference.Row) {
	if err := reference.Rows(files, source, 1, 1, nil, func(_ uint64, tables map[string][]reference.Row) error { found = tables[table]; return nil }); err != nil {
		t.Fatal(err)
	}
	return found
}

func sameCell(f rows.Field, ours *rows.Column, row int, theirs *string) bool {
	if theirs == nil || ours.IsNull(row) {
		return theirs == nil && ours.IsNull(row)
	} else if f.Type != rows.JSON {
		return ours.Format(f.Type, row) == *theirs
	}
	var a, b any
	return json.Unmarshal(ours.Text(row), &a) == nil && json.Unmarshal([]byte(*theirs), &b) == nil && reflect.DeepEqual(a, b)
}

func FuzzABIData(f *testing.F) {
	var bundles []nest.Bundle
	var events []*nest.Decoded
	for i, c := range [][2]string{
		{"address bool int8 uint64 int256 bytes3", "1 1 7f 5 6 >010203"}, {"string bytes", "40 80 1 >61 2 >0102"}, {"uint16[] int72[2]", "60 1 2 1 7"},
		{"string[][]", "20 1 20 1 20 1 >62"}, {"tuple[2]", "20 40 c0 1 40 1 >63 2 40 0"}, {"bytes[2][] fixed64x3", "40 9 1 20 40 40 0"}, {"tuple[] bool[]", "40 60 0 1 1"},
	} {
		var inputs []string
		for n, kind := range strings.Fields(c[0]) {
			inputs = append(inputs, fmt.Sprintf(`{"name":"p%d","type":%q,"components":[{"name":"a","type":"uint8"},{"name":"b","type":"string"}]}`, n, kind))
		}
		bundles = append(bundles, eventNest(strings.Join(inputs, ","), ""))
		events = append(events, Must(nest.Load(bundles[i]))(f).Sources[0].Events[0])
		f.Add(uint8(i), words(c[1]))
	}
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		i := int(choice) % len(events)
		params := decode.Compile(events[i].Entry)
		ours := rows.NewTable(rows.NewSchema("", params.Fields()))
		_, err := params.Decode([]evm.Hash{events[i].ID}, data, ours.Columns)
		theirs := referenceRows(t, bundles[i], oneLog{topic: events[i].ID, data: data}, "c__e")
		if (err == nil) != (len(theirs) == 1) {
			t.Fatalf("%v, and the reference has %d rows", err, len(theirs))
		}
		for n := 0; n < len(ours.Fields) && err == nil; n++ {
			if !sameCell(ours.Fields[n], &ours.Columns[n], 0, theirs[0][fmt.Sprint("p", n)]) {
				t.Fatalf("p%d is %q, not %q", n, ours.Columns[n].Format(ours.Fields[n].Type, 0), *theirs[0][fmt.Sprint("p", n)])
			}
		}
	})
}

func FuzzDocumentRows(f *testing.F) {
	const cid = "QmbFMke1KXqnYyBBWxB74N4c5SBnJMVAiMNRcGu6x1AwQH"
	files := eventNest(`{"name":"name","type":"string"}`, `[[ipfs]]
name = "documents"
on = "c__e"
cid_column = "name"
rows = { table = "typed", max_rows = 9, columns = [{name = "s", type = "string"}, {name = "b", type = "bool"}, {name = "a", type = "address"}, {name = "n", type = "number"}, {name = "u", type = "u64"}, {name = "i", type = "i64"}] }`)
	n := Must(nest.Load(files))(f)
	d, source := n.Derived[0].Document, oneLog{topic: n.Sources[0].Events[0].ID, data: append(words(fmt.Sprintf("20 %x", len(cid))), cid...)}
	f.Add(`[{"s":"x\n\u00e9","b":true,"a":"0x` + strings.Repeat("aB", 20) + `","n":1.50e3,"u":"7","i":-1e2,"z":[{}]}, {"s":"x","b":null,"n":"0.1","u":12.0}]`)
	f.Add(`{"u":0e99999,"i":-1200e-2}`)
	f.Add(`{"u":18446744073709551615,"i":-9223372036854775808}`)
	f.Fuzz(func(t *testing.T, content string) {
		source.document = []byte(content)
		theirs := referenceRows(t, files, source, "typed")
		ours := decode.ParseDocument(d, ipfs.Document{Status: ipfs.Stored, Content: slices.Clone(source.document)}, nil)
		if ours.Count != len(theirs) {
			t.Fatalf("%d rows (%s), and the reference has %d", ours.Count, ours.Reason, len(theirs))
		}
		for row := range ours.Count {
			for _, key := range d.Keys {
				if i := d.Rows.Index(key); !sameCell(d.Rows.Fields[i], &ours.Elements.Columns[i], row, theirs[row][key]) {
					t.Fatalf("row %d: %s is %q", row, key, ours.Elements.Columns[i].Format(d.Rows.Fields[i].Type, row))
				}
			}
		}
	})
}
