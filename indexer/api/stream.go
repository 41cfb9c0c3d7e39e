package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// streamReadAhead is about how many sealed rows each of many streams may hold in memory.
const streamReadAhead = 5000

// stream sends the changes of a table or an entity, one JSON object a line, until the client goes.
func (s *Server) stream(w http.ResponseWriter, r *http.Request) error {
	cursor, err := streamStart(r)
	if err != nil {
		return err
	}

	// A feed would wait for an empty dataset in silence, where a client should be told to try again.
	err = s.reads.with(r.Context(), func() error {
		return s.source.With(r.Context(), func(*snapshot.Snapshot) error { return nil })
	})
	if err != nil {
		return err
	}

	return s.streams.with(r.Context(), func() error { return s.sendChanges(w, r, cursor) })
}

func streamStart(r *http.Request) (indexer.Cursor, error) {
	if err := allowParameters(r, "from", "cursor"); err != nil {
		return "", err
	}

	cursor := r.URL.Query().Get("cursor")
	from := r.URL.Query().Get("from")
	if cursor != "" || from == "" {
		return indexer.Cursor(cursor), nil
	}

	block, err := parseNumber("from", from)
	return indexer.CursorAt(block), err
}

func (s *Server) sendChanges(w http.ResponseWriter, r *http.Request, cursor indexer.Cursor) error {
	options := indexer.ChangeOptions{
		Tables:    []string{r.PathValue("table")},
		Follow:    true,
		Poll:      s.options.StreamPoll,
		ReadAhead: streamReadAhead,
		Turns:     s.reads.working,
	}

	var line []byte
	for change, err := range s.reader.Changes(r.Context(), cursor, options) {
		// Until the first line is sent, an error can still be the answer's status.
		if line == nil {
			if err != nil {
				return err
			}
			w.Header().Set("Content-Type", "application/x-ndjson")
		}
		if r.Context().Err() != nil {
			break
		}

		if err != nil {
			line = appendFailure(line[:0], err)
		} else {
			line = appendChange(line[:0], change)
			cursor = change.Cursor
		}
		line = fmt.Appendf(line, `,"cursor":"%s"}`+"\n", cursor)

		if !sendLine(w, line, change.Kind == indexer.ChangeProgress) {
			break
		}
	}
	return nil
}

// sendLine reports whether the client is still there.
func sendLine(w http.ResponseWriter, line []byte, flush bool) bool {
	startTransfer(w)
	if _, err := w.Write(line); err != nil {
		return false
	}
	return !flush || http.NewResponseController(w).Flush() == nil
}

// appendFailure and appendChange append a line's object, without its cursor and its closing brace.
func appendFailure(dst []byte, err error) []byte {
	text, _ := json.Marshal(asFailure(err)) // Two strings always encode.
	return fmt.Appendf(dst, `{"type":"error","error":%s`, text)
}

func appendChange(dst []byte, change indexer.Change) []byte {
	dst = fmt.Appendf(dst, `{"type":"%s"`, change.Kind)
	switch change.Kind {
	case indexer.ChangeRows:
		dst = fmt.Appendf(dst, `,"block":%d,"rows":`, change.Block)
		dst = appendTableRows(dst, change.Rows)
	case indexer.ChangeReorg:
		dst = fmt.Appendf(dst, `,"from_block":%d`, change.Block)
	case indexer.ChangeUpdate:
		dst = fmt.Appendf(dst, `,"block":%d,"rows":`, change.Block)
		dst = appendEntityRows(dst, change.Entity, change.Rows, allColumns(change.Entity))
		dst = append(dst, `,"removed":`...)
		dst = appendEntityRows(dst, change.Entity, change.Removed, change.Entity.Key)
	case indexer.ChangeProgress:
		p := change.Progress
		dst = fmt.Appendf(dst, `,"next_block":%d,"unfinal_from":%d,"more":%t`, p.NextBlock, p.UnfinalFrom, p.More)
	}
	return dst
}

func appendTableRows(dst []byte, rows []indexer.Row) []byte {
	dst = append(dst, '[')
	for i, row := range rows {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = row.AppendJSON(dst)
	}
	return append(dst, ']')
}

func allColumns(table *indexer.Table) []int {
	positions := make([]int, len(table.Columns))
	for i := range positions {
		positions[i] = i
	}
	return positions
}

// appendEntityRows appends some columns of an entity's rows, spelled as /derived and /sql spell them.
func appendEntityRows(dst []byte, entity *indexer.Table, rows []indexer.Row, columns []int) []byte {
	var result query.Result
	for _, i := range columns {
		result.Columns = append(result.Columns, query.Column{Name: entity.Columns[i].Name, Type: entity.Columns[i].SQLType})
	}

	for _, row := range rows {
		var values []duck.Value
		for _, i := range columns {
			values = append(values, duck.Value{Text: row.At(i).String(), Null: row.At(i).IsNull()})
		}
		result.Rows = append(result.Rows, values)
	}

	// A result has a line for each row. Newlines within values are escaped.
	return append(dst, bytes.ReplaceAll(result.AppendJSON(nil), []byte("\n"), nil)...)
}
