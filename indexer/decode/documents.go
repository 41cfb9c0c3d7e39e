package decode

import (
	"unicode/utf8"

	"github.com/mynah-indexer/mynah/indexer/ipfs"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Parsed is a document made ready for its tables.
type Parsed struct {
	ipfs.Document
	// Elements is a table of Count typed rows, in which only the declared columns are filled.
	Elements *rows.Table
	Count    int
}

// Size returns about the memory that it holds.
func (p Parsed) Size() int {
	size := len(p.Content)
	if p.Count == 0 {
		return size
	}

	for i := range p.Elements.Columns {
		column := &p.Elements.Columns[i]
		size += column.Size(0, column.Len())
	}
	return size
}

// ParseDocument checks a proven document and takes its typed rows out, into
// a used table of them if one is given.
func ParseDocument(d *nest.Document, document ipfs.Document, used *rows.Table) Parsed {
	p := Parsed{Document: document}
	if document.Status != ipfs.Stored {
		return p
	}

	var reason string
	switch {
	case !utf8.Valid(document.Content):
		reason = "not UTF-8 text"
	case d.Rows != nil:
		p.Elements = used
		if used == nil {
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
	source := batch.Tables[n.TableIndex(d.On)]

	c := copyPosition(batch.Tables[n.TableIndex(d.Table)], source, m.Row)
	c[0].AddString(m.Name.String())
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

	// The typed rows have the position, then the declared columns, then cid and element.
	table := batch.Tables[n.TableIndex(d.Rows)]
	declared := len(nest.PositionFields(d.On))
	cid := declared + len(d.Keys)
	if last && table.Len() == 0 {
		table.Columns, p.Elements.Columns = p.Elements.Columns, table.Columns
	} else {
		for i := declared; i < cid; i++ {
			table.Columns[i].AddFrom(&p.Elements.Columns[i], 0, p.Count)
		}
	}

	for i := range declared {
		table.Columns[i].Repeat(&source.Columns[i], m.Row, p.Count)
	}
	table.Columns[cid].Repeat(&c[0], c[0].Len()-1, p.Count)
	for element := range p.Count {
		table.Columns[cid+1].AddWord(uint64(element))
	}
}
