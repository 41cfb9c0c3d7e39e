package query

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

var (
	longHex    = regexp.MustCompile(`^0[xX][0-9a-fA-F]{8,}$`)
	equalities = regexp.MustCompile(`^COMPARE_(EQUAL|NOTEQUAL|(NOT_)?IN|(NOT_)?DISTINCT_FROM)$`)
)

// freeTextColumns names, in lower case, the columns whose text can be in any case.
func freeTextColumns(schemas []*rows.Schema) map[string]bool {
	names := map[string]bool{}
	for _, table := range schemas {
		for _, f := range table.Fields {
			if f.Type == rows.String {
				names[strings.ToLower(f.Name)] = true
			}
		}
	}
	return names
}

// checkHexCase refuses a node of a syntax tree that holds a column against a checksummed address, which no row would match.
func checkHexCase(n node, freeText map[string]bool) error {
	if !equalities.MatchString(n.Text("type")) {
		return nil
	}
	operands := append(n.List("children"), n.Child("left"), n.Child("right"))
	if !slices.ContainsFunc(operands, func(o node) bool { return o.Text("class") == "COLUMN_REF" && !freeText[o.LastText("column_names")] }) {
		return nil
	}
	for _, operand := range operands {
		if text := operand.Child("literal").Text("text"); longHex.MatchString(text) && text != strings.ToLower(text) {
			return refuse("tables hold hex in lower case, so '%.70s' would match no row; write '%.70s', or '…'::VARCHAR if you mean its case", text, strings.ToLower(text))
		}
	}
	return nil
}
