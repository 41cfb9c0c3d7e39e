package nest

import (
	"slices"

	"github.com/mynah-indexer/mynah/indexer/rows"
)

// Unresolved is a document that a row still waits for.
type Unresolved struct {
	Block uint64 `json:"block"`
	CID   string `json:"cid"`
}

// Unresolved returns what a batch's blocks from to to wait for.
func (n *Nest) Unresolved(batch *rows.Batch, from, to uint64) (waiting []Unresolved) {
	for _, derived := range n.Derived {
		if derived.Document == nil {
			continue
		}
		table := batch.Tables[n.TableIndex(derived.Document.Table)]
		cid, verified := &table.Columns[table.Index("cid")], table.Columns[table.Index("verified")].Words
		for row, end := table.Between(from, to); row < end; row++ {
			if verified[row] == 0 {
				waiting = append(waiting, Unresolved{table.Blocks()[row], string(cid.Text(row))})
			}
		}
	}
	return waiting
}

// HasDocuments reports whether the nest needs a gateway.
func (n *Nest) HasDocuments() bool {
	return slices.ContainsFunc(n.Derived, func(d Derived) bool { return d.Document != nil })
}

// LargestDocument is the highest max_bytes in the nest.
func (n *Nest) LargestDocument() (size uint64) {
	for _, derived := range n.Derived {
		if derived.Document != nil {
			size = max(size, derived.Document.MaxBytes)
		}
	}
	return size
}

// IsDerived reports whether a table's rows follow from another's, and so may come late with a document.
func (n *Nest) IsDerived(table *rows.Schema) bool {
	return slices.ContainsFunc(n.Derived, func(d Derived) bool {
		return d.Call != nil && d.Call.Table == table || d.Document != nil && (d.Document.Table == table || d.Document.Rows == table)
	})
}
