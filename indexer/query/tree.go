package query

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
)

type node = duck.Node

// serialize calls one of DuckDB's json_serialize functions.
func (s *session) serialize(ctx context.Context, call, statement string) (tree node, err error) {
	rows, err := s.ask(ctx, shapes, "SELECT "+call+", skip_null := true, skip_empty := true)::VARCHAR", statement)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(strings.NewReader(nonFinite.Replace(rows[0][0].Text)))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, refuse("its plan cannot be checked; if it adds a constant that is cast to BIGNUM, write the number without the cast")
	}
	if tree["error"] == true {
		return nil, s.explainMistake(tree.Text("error_message"))
	}
	return tree, nil
}

// nonFinite mends the constants that DuckDB writes though JSON has no such numbers.
var nonFinite = strings.NewReplacer(`"value":NaN`, `"value":0.5`, `"value":Infinity`, `"value":0.5`, `"value":-Infinity`, `"value":0.5`)
