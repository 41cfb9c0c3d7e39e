package reference

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// fakeSource is a recording: a call that it lacks is an error.
type fakeSource struct {
	logs      map[uint64][]json.RawMessage
	answers   map[string]string // by method and JSON parameters
	documents map[string]string
	calls     int
}

func (s *fakeSource) Logs(from, to uint64, take func(uint64, []json.RawMessage) error) error {
	for _, block := range slices.Sorted(maps.Keys(s.logs)) {
		if block < from || block > to {
			continue
		}
		if err := take(block, s.logs[block]); err != nil {
			return err
		}
	}
	return nil
}

func (s *fakeSource) Call(method string, params ...any) (json.RawMessage, error) {
	s.calls++
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	answer, found := s.answers[method+string(encoded)]
	if !found {
		return nil, fmt.Errorf("not recorded: %s", encoded)
	}
	if answer == "revert" {
		return nil, ErrReverted
	}
	return json.RawMessage(answer), nil
}

func (s *fakeSource) Document(name string, maxBytes uint64) ([]byte, error) {
	content, found := s.documents[name]
	if !found {
		return nil, ErrUnresolved
	}
	if uint64(len(content)) > maxBytes {
		return nil, ErrTooLarge
	}
	return []byte(content), nil
}

func address(n int) string { return fmt.Sprintf("0x%040x", n) }

func word(n int) string { return fmt.Sprintf("%064x", n) }

// fakeLog lets overrides, which are JSON members, replace the usual fields.
func fakeLog(emitter, index int, signature, data string, overrides ...string) json.RawMessage {
	usual := fmt.Sprintf(`"address":%q,"topics":[%q],"data":"0x%s","logIndex":%d,`+
		`"blockHash":"0xB1","blockTimestamp":"0x064","transactionHash":"0xA1","transactionIndex":"0x"`,
		address(emitter), signatureHash(signature), data, index)
	return json.RawMessage("{" + strings.Join(append([]string{usual}, overrides...), ",") + "}")
}

func allRows(t *testing.T, nest string, source Source, from, to uint64) map[string][]Row {
	t.Helper()
	all := map[string][]Row{}
	err := Rows(map[string]string{"nest.toml": nest, "a.json": testABI}, source, from, to, nil, func(_ uint64, tables map[string][]Row) error {
		for table, rows := range tables {
			all[table] = append(all[table], rows...)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

// expect compares the named columns, with "-" for one that a row does not have.
func expect(t *testing.T, rows []Row, columns string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range rows {
		var cells []string
		for column := range strings.FieldsSeq(columns) {
			switch value, found := row[column]; {
			case !found:
				cells = append(cells, "-")
			case value == nil:
				cells = append(cells, "NULL")
			default:
				cells = append(cells, *value)
			}
		}
		got = append(got, strings.Join(cells, " "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", columns, got, want)
	}
}
