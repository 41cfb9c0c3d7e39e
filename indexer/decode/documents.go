package decode

import (
	"encoding/json"
	"slices"
	"unicode/utf8"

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

// Mentions returns the documents that a source's rows name.
func Mentions(d *nest.Document, source *rows.Table) []Mention {
	mentions, _ := CountMentions(d, source)
	return mentions
}

// CountMentions is Mentions, and also counts the values that should name a CID but do not.
func CountMentions(d *nest.Document, source *rows.Table) (mentions []Mention, withoutCID int) {
	for row := range source.Len() {
		text, counts := reference(d, source, row)
		if !counts {
			continue
		}

		name, ok := ipfs.ParseName(text)
		if !ok {
			withoutCID++
			continue
		}
		mentions = append(mentions, Mention{Row: row, Name: name})
	}
	return mentions, withoutCID
}

func reference(d *nest.Document, source *rows.Table, row int) (text string, ok bool) {
	if d.SuccessColumn >= 0 && source.Columns[d.SuccessColumn].Format(rows.Bool, row) == "false" ||
		len(d.Senders) > 0 && !slices.Contains(d.Senders, string(source.Columns[d.SenderColumn].Text(row))) {
		return "", false
	}
	value := source.Columns[d.CIDColumn].Text(row)
	if source.Fields[d.CIDColumn].Type == rows.Hex {
		value = common.FromHex(string(value))
	}
	if d.JSONKey == "" {
		return string(value), true
	}
	var object map[string]json.RawMessage
	member := func(key string) (text string, ok bool) {
		return text, len(object[key]) > 0 && object[key][0] == '"' && json.Unmarshal(object[key], &text) == nil
	}
	if json.Unmarshal(value, &object) != nil {
		return "", false
	}
	for key, want := range d.JSONMatch {
		if got, ok := member(key); !ok || got != want {
			return "", false
		}
	}
	return member(d.JSONKey)
}

// Parsed is a document made ready for its tables.
type Parsed struct {
	ipfs.Document
	// Elements is a table of typed rows in which only the declared columns are filled.
	Elements *rows.Table
	Count    int
}

// Size is about the memory that it holds.
func (p Parsed) Size() int {
	size := len(p.Content)
	for i := 0; p.Count > 0 && i < len(p.Elements.Columns); i++ {
		size += p.Elements.Columns[i].Size(0, p.Elements.Columns[i].Len())
	}
	return size
}

// ParseDocument checks a proven document and takes its typed rows out, into
// a used table of them if one is given.
func ParseDocument(d *nest.Document, document ipfs.Document, used *rows.Table) (p Parsed) {
	if p.Document = document; document.Status != ipfs.Stored {
		return p
	}
	reason := ""
	if !utf8.Valid(document.Content) {
		reason = "not UTF-8 text"
	} else if d.Rows != nil {
		if p.Elements = used; used == nil {
			p.Elements = rows.NewTable(d.Rows)
		}
		p.Elements.Truncate(0)
		p.Count, reason = parseElements(d, document.Content, p.Elements)
	}
	if reason != "" {
		p = Parsed{Document: ipfs.Document{Status: ipfs.Malformed, Reason: reason}}
	}
	if reason != "" || !d.KeepContent {
		p.Content = nil
		document.Release()
	}
	return p
}

// AddDocument appends a mention's rows. At a document's last mention, the batch may take over its table.
func AddDocument(n *nest.Nest, d *nest.Document, batch *rows.Batch, m Mention, p Parsed, last bool) {
	source, name := batch.Tables[n.TableIndex(d.On)], m.Name.String()
	c := copyPosition(batch.Tables[n.TableIndex(d.Table)], source, m.Row)
	c[0].AddString(name)
	c[1].AddString(string(p.Status))
	if p.Content == nil {
		c[2].AddNull()
	} else {
		c[2].AddText(p.Content)
	}
	c[3].AddBool(p.Status != ipfs.Unresolved)
	if p.Reason == "" {
		c[4].AddNull()
	} else {
		c[4].AddString(p.Reason)
	}
	if p.Count == 0 {
		return
	}
	table, first := batch.Tables[n.TableIndex(d.Rows)], len(nest.PositionFields(d.On))
	if last && table.Len() == 0 {
		table.Columns, p.Elements.Columns = p.Elements.Columns, table.Columns
	} else {
		for i := first; i < first+len(d.Keys); i++ {
			table.Columns[i].AddFrom(&p.Elements.Columns[i], 0, p.Count)
		}
	}
	for i := range first {
		table.Columns[i].Repeat(&source.Columns[i], m.Row, p.Count)
	}
	own := table.Columns[first+len(d.Keys):]
	own[0].Repeat(&c[0], c[0].Len()-1, p.Count)
	for element := range p.Count {
		own[1].AddWord(uint64(element))
	}
}
