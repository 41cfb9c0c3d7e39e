package api

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-faster/jx"

	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

func (s *Server) sql(w http.ResponseWriter, r *http.Request) error {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(writeTimeout)) // not every writer has one
	body, err := io.ReadAll(io.LimitReader(r.Body, query.MaxStatement+1))
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	statement := cmp.Or(r.URL.Query().Get("q"), string(body))
	if strings.HasPrefix(statement, "q=") { // a form
		statement, err = url.QueryUnescape(statement[len("q="):])
	}
	if err != nil || statement == "" {
		return badRequest("give a SELECT as ?q=, or as the body of a POST")
	}
	// The slot is held until the answer is sent, since that bounds the answers in memory.
	return s.engines.with(r.Context(), s.SlotWait, func(engine *query.Engine) error {
		result, err := engine.Query(r.Context(), statement)
		if err != nil {
			return err
		}
		return writeJSON(w, result)
	})
}

// answer sends what work makes of a snapshot, with that snapshot's provenance.
func (s *Server) answer(w http.ResponseWriter, r *http.Request, work func(*snapshot.Snapshot) (map[string]any, error)) error {
	var document map[string]any
	if err := s.read(r.Context(), func(snap *snapshot.Snapshot) (err error) {
		if document, err = work(snap); err == nil {
			document["provenance"] = snap.Provenance()
		}
		return err
	}); err != nil {
		return err
	}
	return writeJSON(w, document)
}

func (s *Server) tables(w http.ResponseWriter, r *http.Request) error {
	return s.answer(w, r, func(snap *snapshot.Snapshot) (map[string]any, error) {
		tables, names := []string{}, []string{}
		for _, table := range snap.Schemas {
			tables = append(tables, table.Name)
		}
		entities, err := snap.Entities()
		for _, e := range entities {
			names = append(names, e.Name)
		}
		return map[string]any{"tables": tables, "entities": names}, err
	})
}

func (s *Server) schema(w http.ResponseWriter, r *http.Request) error {
	return s.answer(w, r, func(snap *snapshot.Snapshot) (map[string]any, error) {
		tables, derived := map[string]any{}, map[string]any{}
		for _, table := range snap.Schemas {
			tables[table.Name] = table.Fields
		}
		entities, err := snap.Entities()
		for _, e := range entities {
			derived[e.Name] = e.Columns
		}
		return map[string]any{"tables": tables, "entities": derived}, err
	})
}

func findTable(snap *snapshot.Snapshot, name string) (int, error) {
	i := slices.IndexFunc(snap.Schemas, func(t *rows.Schema) bool { return t.Name == name })
	if i < 0 {
		return 0, notFound("there is no table %.100q; /tables lists them", name)
	}
	return i, nil
}

func parseNumber(what, text string) (uint64, error) {
	n, err := strconv.ParseUint(text, 10, 62)
	if err != nil {
		return 0, badRequest("%s must be a whole number, not %.100q", what, text)
	}
	return n, nil
}

// indexColumn returns the column that tells a table's rows in one block apart, or -1.
func indexColumn(table *rows.Schema) int {
	return max(table.Index("tx_index"), table.Index("log_index"), -1)
}

// point answers with a table's rows in one block, or those among them with one index.
func (s *Server) point(w http.ResponseWriter, r *http.Request) error {
	block, err := parseNumber("the block", r.PathValue("block"))
	index, indexErr := parseNumber("the index", cmp.Or(r.PathValue("index"), "0"))
	if err = cmp.Or(err, indexErr); err != nil {
		return err
	}
	return s.answer(w, r, func(snap *snapshot.Snapshot) (map[string]any, error) {
		i, err := findTable(snap, r.PathValue("table"))
		if err != nil {
			return nil, err
		} else if block < snap.From || block >= snap.Next {
			return nil, notHeld(block, snap)
		}
		var found []byte
		column := indexColumn(snap.Schemas[i])
		err = snap.Read(block, block, func(t *rows.Schema) bool { return t == snap.Schemas[i] }, func(batch *rows.Batch) error {
			table := batch.Tables[i]
			found = appendRows(nil, table, 0, table.Len(), func(row int) bool {
				return r.PathValue("index") == "" || column < 0 && uint64(row) == index || column >= 0 && !table.Columns[column].IsNull(row) && table.Columns[column].Words[row] == index
			})
			return nil
		})
		if err == nil && r.PathValue("index") != "" && string(found) == "[]" {
			return nil, notFound("block %d has no row of %s with index %d", block, snap.Schemas[i].Name, index)
		}
		return map[string]any{"rows": json.RawMessage(found)}, err
	})
}

// appendRows writes the wanted ones of rows lo to hi-1 as an array of objects, spelled as /sql spells them.
func appendRows(dst []byte, table *rows.Table, lo, hi int, wanted func(row int) bool) []byte {
	var e jx.Encoder
	e.SetBytes(dst)
	e.ArrStart()
	for row := lo; row < hi; row++ {
		if wanted != nil && !wanted(row) {
			continue
		}
		e.ObjStart()
		for i, f := range table.Fields {
			switch e.FieldStart(f.Name); {
			case table.Columns[i].IsNull(row):
				e.Null()
			case f.Type.IsText():
				e.ByteStr(table.Columns[i].Text(row))
			default:
				e.RawStr(table.Columns[i].Format(f.Type, row))
			}
		}
		e.ObjEnd()
	}
	e.ArrEnd()
	return e.Bytes()
}
