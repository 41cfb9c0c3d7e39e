package decode

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Mention is a row that names a document.
type Mention struct {
	Row  int
	Name ipfs.Name
}

// CountMentions returns the documents that a source's rows name, and counts the
// values that should name one but do not. A row that the nest leaves out, or whose value is NULL, is not counted.
func CountMentions(d *nest.Document, source *rows.Table) (mentions []Mention, withoutCID int) {
	for row := range source.Len() {
		reference, wanted := referenceIn(d, source, row)
		if !wanted {
			continue
		}

		name, ok := ipfs.ParseName(reference)
		if !ok {
			withoutCID++
			continue
		}
		mentions = append(mentions, Mention{Row: row, Name: name})
	}
	return mentions, withoutCID
}

// referenceIn returns the text of a row that should name a document.
func referenceIn(d *nest.Document, source *rows.Table, row int) (reference string, wanted bool) {
	column := &source.Columns[d.CIDColumn]
	reverted := d.SuccessColumn >= 0 && source.Columns[d.SuccessColumn].Format(rows.Bool, row) == "false"
	stranger := len(d.Senders) > 0 && !slices.Contains(d.Senders, string(source.Columns[d.SenderColumn].Text(row)))
	if reverted || stranger || column.IsNull(row) {
		return "", false
	}

	reference = string(column.Text(row))
	if source.Fields[d.CIDColumn].Type == rows.Hex {
		reference = string(common.FromHex(reference))
	}
	reference = tidy(d, reference)
	if d.JSONKey == "" {
		return reference, true
	}

	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(reference), &object) != nil {
		return "", true
	}
	for key, want := range d.JSONMatch {
		got, isString := jsonString(object[key])
		if !isString || got != want {
			return "", false
		}
	}

	reference, _ = jsonString(object[d.JSONKey])
	return tidy(d, reference), true
}

// tidy takes away what comes with copying or padding a reference: white space,
// control characters and invisible ones around it, and capitals in its scheme.
func tidy(d *nest.Document, reference string) string {
	if d.Untrimmed {
		return reference
	}

	reference = strings.TrimFunc(reference, func(c rune) bool { return unicode.In(c, unicode.Z, unicode.Cc, unicode.Cf) })
	for _, scheme := range []string{"ipfs://", "http://", "https://"} {
		if len(reference) >= len(scheme) && strings.EqualFold(reference[:len(scheme)], scheme) {
			return scheme + reference[len(scheme):]
		}
	}
	return reference
}

func jsonString(value json.RawMessage) (text string, isString bool) {
	if len(value) == 0 || value[0] != '"' {
		return "", false
	}
	err := json.Unmarshal(value, &text)
	return text, err == nil
}
