package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/internal/feed"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// tables answers with the names that a statement can read.
func (s *Server) tables(w http.ResponseWriter, r *http.Request) error {
	return s.replyFromSnapshot(w, r, func(snap *snapshot.Snapshot) (object, error) {
		tableNames := []string{}
		for _, table := range snap.Schemas {
			tableNames = append(tableNames, table.Name)
		}

		entities, err := snap.Entities()
		if err != nil {
			return nil, err
		}
		entityNames := []string{}
		for _, entity := range entities {
			entityNames = append(entityNames, entity.Name)
		}

		viewNames, csvNames, err := s.namesInFiles()
		return object{"tables": tableNames, "entities": entityNames, "views": viewNames, "csv_tables": csvNames}, err
	})
}

// namesInFiles lists the nest's views and CSV tables as its files are now.
func (s *Server) namesInFiles() (views, csvTables []string, err error) {
	if s.source.Nest == nil {
		return []string{}, []string{}, nil
	}

	views, err = query.ViewNames(s.source.Nest)
	if err != nil {
		return nil, nil, err
	}
	csvTables, err = query.TableNames(s.source.Nest)
	return views, csvTables, err
}

// schema answers with the columns of the tables and entities.
func (s *Server) schema(w http.ResponseWriter, r *http.Request) error {
	return s.replyFromSnapshot(w, r, func(snap *snapshot.Snapshot) (object, error) {
		tableColumns := object{}
		for _, table := range snap.Schemas {
			tableColumns[table.Name] = table.Fields
		}

		entities, err := snap.Entities()
		if err != nil {
			return nil, err
		}
		entityColumns := object{}
		for _, entity := range entities {
			entityColumns[entity.Name] = entity.Columns
		}

		return object{"tables": tableColumns, "entities": entityColumns}, nil
	})
}

// point answers with a table's rows in one block, or those among them with one index.
func (s *Server) point(w http.ResponseWriter, r *http.Request) error {
	block, err := parseNumber("the block", r.PathValue("block"))
	if err != nil {
		return err
	}

	var index uint64
	hasIndex := r.PathValue("index") != ""
	if hasIndex {
		index, err = parseNumber("the index", r.PathValue("index"))
		if err != nil {
			return err
		}
	}

	return s.replyFromSnapshot(w, r, func(snap *snapshot.Snapshot) (object, error) {
		table, err := readBlock(snap, r.PathValue("table"), block)
		if err != nil {
			return nil, err
		}

		found := []json.RawMessage{}
		for row := range table.Len() {
			if !hasIndex || rowHasIndex(table, row, index) {
				found = append(found, feed.AppendRowJSON(nil, table, row))
			}
		}
		if hasIndex && len(found) == 0 {
			return nil, notFound("block %d has no row of %s with index %d", block, table.Name, index)
		}
		return object{"rows": found}, nil
	})
}

// readBlock returns the rows that a table has in one block.
func readBlock(snap *snapshot.Snapshot, name string, block uint64) (*rows.Table, error) {
	i := snap.TableIndex(name)
	if i < 0 {
		return nil, notFound("there is no table %.100q; /tables lists them", name)
	}
	if block < snap.From || block >= snap.Next {
		return nil, fmt.Errorf("block %d %w: the dataset has blocks %d to %d", block, indexer.ErrNotHeld, snap.From, snap.Next-1)
	}

	// One block comes as one batch, so nothing reuses its table.
	var table *rows.Table
	isWanted := func(schema *rows.Schema) bool { return schema == snap.Schemas[i] }
	err := snap.Read(block, block, isWanted, func(batch *rows.Batch) error {
		table = batch.Tables[i]
		return nil
	})
	return table, err
}

// rowHasIndex compares an index with a row's log_index, or else its tx_index, or else its position in the block.
func rowHasIndex(table *rows.Table, row int, index uint64) bool {
	for _, name := range []string{"log_index", "tx_index"} {
		i := table.Index(name)
		if i >= 0 && table.Fields[i].Type == rows.Uint {
			column := &table.Columns[i]
			return !column.IsNull(row) && column.Words[row] == index
		}
	}
	return uint64(row) == index
}

func parseNumber(what, text string) (uint64, error) {
	number, err := strconv.ParseUint(text, 10, 62)
	if err != nil {
		return 0, badRequest("%s must be a whole number, not %.100q", what, text)
	}
	return number, nil
}
