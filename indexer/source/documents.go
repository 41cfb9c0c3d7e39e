package source

import (
	"context"

	"github.com/mynah-indexer/mynah/indexer/decode"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/rpc"
	"github.com/mynah-indexer/mynah/tapes/spare"
)

const (
	// documentsAtOnce is how many of a window's documents may be sought at once.
	// Most of them may only be waiting to be asked for again.
	documentsAtOnce = 128
	// largestSpareTable bounds the tables of typed rows that are kept for reuse.
	largestSpareTable = 8 << 20
)

// documentSources makes the tables of the IPFS documents that other tables name.
func documentSources(n *nest.Nest, _ decode.Family) []*Source {
	var sources []*Source
	for _, derived := range n.Derived {
		if derived.Document == nil {
			continue
		}

		d := &documents{spec: derived.Document, spares: make(spare.List[*rows.Table], 8)}
		s := &Source{
			Tables:         []*rows.Schema{d.spec.Table},
			Input:          d.spec.On,
			ReadsDocuments: true,
			Fetch:          d.fetch,
			Doubt:          d.doubt,
		}
		if d.spec.Rows != nil {
			s.Tables = append(s.Tables, d.spec.Rows)
			s.Recycle = func(batch *rows.Batch) { d.recycle(batch, n.TableIndex(d.spec.Rows)) }
		}
		sources = append(sources, s)
	}
	return sources
}

// documents is one [[ipfs]] section of a nest.
type documents struct {
	spec *nest.Document
	// spares keeps tables for typed rows, which are large and fill only some batches.
	spares spare.List[*rows.Table]
}

// namedDocument is a document that some of a window's rows name.
type namedDocument struct {
	parsed decode.Parsed
	// uses counts the rows that name it and have yet to be added.
	uses int
}

func (d *documents) fetch(w *Window) error {
	mentions, withoutCID := decode.CountMentions(d.spec, w.Table(d.spec.On))
	w.Counts.WithoutCID += withoutCID
	if len(mentions) == 0 {
		return nil
	}

	var distinct []decode.Mention
	byName := map[string]*namedDocument{}
	for _, m := range mentions {
		if byName[m.Name.String()] == nil {
			byName[m.Name.String()] = &namedDocument{}
			distinct = append(distinct, m)
		}
		byName[m.Name.String()].uses++
	}

	held := w.Batch.Size()
	overBudget := func() bool { return held > w.Budget() }
	err := w.Loop.Each(len(distinct), documentsAtOnce, func(i int) error {
		named := byName[distinct[i].Name.String()]
		document, err := w.Gateways.Get(distinct[i].Name, d.spec.MaxBytes, overBudget)
		if err == nil {
			w.Loop.Offload(func(context.Context) { named.parsed = decode.ParseDocument(d.spec, document, d.spares.Get()) })
		}

		held += named.uses * named.parsed.Size()
		if overBudget() {
			return rpc.ErrOverBudget
		}
		return err
	})
	if err != nil {
		return err
	}

	w.Loop.Offload(func(context.Context) { d.addRows(w, mentions, byName) })
	return nil
}

// addRows appends the rows of documents that have been parsed.
func (d *documents) addRows(w *Window, mentions []decode.Mention, byName map[string]*namedDocument) {
	typedRows := 0
	for _, named := range byName {
		typedRows += named.uses * named.parsed.Count
	}

	for _, m := range mentions {
		named := byName[m.Name.String()]
		parsed := named.parsed
		named.uses--
		isLastUse := named.uses == 0
		decode.AddDocument(w.Nest, d.spec, w.Batch, m, parsed, isLastUse)

		// The first document with typed rows shows about how much room all of them need.
		if parsed.Count > 0 && typedRows > parsed.Count && w.Table(d.spec.Rows).Len() == parsed.Count {
			w.Table(d.spec.Rows).Reserve(float64(typedRows) / float64(parsed.Count))
		}

		// Unless the batch took the document's columns over, they can serve another document.
		firstOwnColumn := len(nest.PositionFields(d.spec.On))
		if isLastUse && parsed.Elements != nil && parsed.Elements.Columns[firstOwnColumn].Len() > 0 {
			d.spares.Put(parsed.Elements)
		}
	}
}

func (d *documents) recycle(batch *rows.Batch, index int) {
	table := batch.Tables[index]
	if table.Len() == 0 {
		return
	}

	batch.Tables[index] = rows.NewTable(table.Schema)
	if table.Size(0, table.Len()) < largestSpareTable {
		d.spares.Put(table)
	}
}

func (d *documents) doubt(doubts *Doubts) {
	var reason string
	switch {
	case doubts.touches(d.spec.On, d.spec.CIDColumn, d.spec.SuccessColumn):
		reason = fromDoubtful
		doubts.Add(d.spec.Table, reason)
	case doubts.Unresolved:
		reason = "some documents are unresolved"
		doubts.Add(d.spec.Table, reason, "status", "content", "verified", "reason")
	default:
		return
	}

	if d.spec.Rows != nil {
		doubts.Add(d.spec.Rows, reason)
	}
}
