package decode_test

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// typedRows returns a document's values of the key "v", or why it is refused.
func typedRows(t rows.Type, content string) string {
	on := rows.NewSchema("", []rows.Field{{Name: "block_number", Type: rows.Uint}, {Name: "block_hash", Type: rows.Hex}})
	fields := append(slices.Clone(nest.PositionFields(on)), rows.Field{Name: "v", Type: t, Nullable: true})
	d := &nest.Document{On: on, Rows: rows.NewSchema("", fields), Keys: []string{"v"}, MaxRows: 5}
	p := decode.ParseDocument(d, ipfs.Document{Status: ipfs.Stored, Content: []byte(content)}, nil)
	var texts []string
	for row := range p.Count {
		texts = append(texts, p.Elements.Columns[2].Format(t, row))
	}
	return p.Reason + strings.Join(texts, "|")
}

func TestADocumentFitsWholeOrIsRefused(t *testing.T) {
	t.Parallel()
	address := strings.Repeat("aB", 20)
	for _, c := range []struct {
		rows.Type
		content, want string
	}{
		{rows.Decimal, `[{"v":0.10000000000000000000001},{"v": "1e3"},{},{"w":[{"v":1}],"v":null}]`, "0.10000000000000000000001|1e3|NULL|NULL"},
		{rows.Uint, " {\r\n\"\\u0076\" : 1.5e1 }\n", "15"},
		{rows.Uint, `[ ]`, ""},
		{rows.Uint, `[{"v":1},{"v":-1}]`, "element 1: v is not a"},
		{rows.Uint, `[{"v":1},2]`, "element 1 is not an object"},
		{rows.Uint, `[{},{},{},{},{},{}]`, "more than max_rows"},
		{rows.Uint, `[{"v":1},]`, "not valid JSON"},
		{rows.Uint, "{}\x00", "not valid JSON"},
		{rows.Address, `{"v":"0x` + address + `"}`, "0x" + strings.ToLower(address)},
		{rows.Address, `{"v":"00` + address + `"}`, "element 0: v is not a"},
		{rows.Address, `{"v":"0xg` + address[1:] + `"}`, "element 0: v is not a"},
	} {
		if got := typedRows(c.Type, c.content); !strings.HasPrefix(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: %q", c.content, got)
		}
	}
}

func TestEditedDocumentsReadAsTheStandardLibraryReadsThem(t *testing.T) {
	t.Parallel()
	const clean, marks = `[{"a":1,"v":"x"},{"a":[2,{}],"v":"y\n"}, {"v" : "z","a":true},{"a":-1.5,"v":null}]`, "{}[]\",: \n\\v1\x00"
	random, valid := rand.New(rand.NewPCG(1, 1)), 0
	misfits := func(object map[string]any) bool {
		_, isText := object["v"].(string)
		return !isText && object["v"] != nil
	}
	for range 20_000 {
		at, mark := random.IntN(len(clean)), random.IntN(len(marks))
		content := clean[:at] + marks[mark:mark+random.IntN(2)] + clean[at+random.IntN(2):]
		got := typedRows(rows.String, content)
		var objects []map[string]any
		if json.Unmarshal([]byte(content), &objects) != nil || slices.ContainsFunc(objects, misfits) {
			if !strings.HasPrefix(got, "not valid JSON") && !strings.HasPrefix(got, "element ") {
				t.Fatalf("%q was accepted: %q", content, got)
			}
			continue
		}
		var want []string
		for _, object := range objects {
			want = append(want, cmp.Or[any](object["v"], "NULL").(string))
		}
		if valid++; got != strings.Join(want, "|") {
			t.Fatalf("%q: %q, not %q", content, got, want)
		}
	}
	if valid < 1000 {
		t.Errorf("only %d were valid", valid)
	}
}
