package api

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/hot"
	"github.com/mynah-indexer/mynah/indexer/query"
	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	defaultPage  = "1000"
	maxPage      = 10_000
	maxPageBytes = 8 << 20
)

// entityPage answers with a page of an entity's rows, in the order of their stored keys.
func (s *Server) entityPage(w http.ResponseWriter, r *http.Request) error {
	if err := allowParameters(r, "limit", "page"); err != nil {
		return err
	}

	limit, err := parseNumber("limit", cmp.Or(r.URL.Query().Get("limit"), defaultPage))
	if err != nil || limit < 1 || limit > maxPage {
		return badRequest("limit is from 1 to %d", maxPage)
	}
	firstKey, err := hex.DecodeString(r.URL.Query().Get("page"))
	if err != nil {
		return badRequest("page is an earlier answer's next_page")
	}

	return s.replyFromSnapshot(w, r, func(snap *snapshot.Snapshot) (object, error) {
		p, err := newPage(snap, r.PathValue("entity"))
		if err != nil {
			return nil, err
		}

		err = snap.Hot.EntityRows(p.entity.Name, firstKey, func(key []byte, cells [][]byte) (more bool, err error) {
			if uint64(len(p.rows)) == limit || p.bytes > maxPageBytes {
				p.next = new(hex.EncodeToString(key))
				return false, nil
			}
			p.add(cells)
			return true, nil
		})
		return p.answer(), err
	})
}

// entityRow answers with the row of an entity that has a key.
func (s *Server) entityRow(w http.ResponseWriter, r *http.Request) error {
	if r.PathValue("key") == "" {
		return s.entityPage(w, r)
	}

	return s.replyFromSnapshot(w, r, func(snap *snapshot.Snapshot) (object, error) {
		p, err := newPage(snap, r.PathValue("entity"))
		if err != nil {
			return nil, err
		}

		for _, key := range possibleKeys(r.URL.EscapedPath()) {
			cells, err := snap.Hot.EntityRow(p.entity.Name, key)
			if err != nil {
				return nil, err
			}
			if cells != nil {
				p.add(cells)
				return p.answer(), nil
			}
		}
		return nil, notFound("%s has no row with that key as of block %d; give one part of the path for each column of the key",
			p.entity.Name, p.entity.Next-1)
	})
}

var hexText = regexp.MustCompile(`^0[xX][0-9a-fA-F]*$`)

// possibleKeys returns the keys that a path may mean: as it is written, and with hex in lower case, as tables have it.
func possibleKeys(escapedPath string) [][]byte {
	const partsBeforeKey = 3 // The path starts with /derived/{entity}/.

	var asWritten, lowered []byte
	for _, part := range strings.Split(escapedPath, "/")[partsBeforeKey:] {
		text, _ := url.PathUnescape(part) // The server has already parsed the path.
		asWritten = hot.AppendCell(asWritten, []byte(text))

		if hexText.MatchString(text) {
			text = strings.ToLower(text)
		}
		lowered = hot.AppendCell(lowered, []byte(text))
	}
	return [][]byte{asWritten, lowered}
}

// page gathers some of an entity's rows.
type page struct {
	entity snapshot.Entity
	rows   [][]duck.Value
	bytes  int
	// next starts the next page, if there is one.
	next *string
}

// newPage also ends the snapshot at the entity's last block, so that its provenance is true of the page.
func newPage(snap *snapshot.Snapshot, name string) (*page, error) {
	entities, err := snap.Entities()
	if err != nil {
		return nil, err
	}

	i := slices.IndexFunc(entities, func(e snapshot.Entity) bool { return e.Name == name })
	if i < 0 {
		return nil, notFound("there is no entity %.100q; /tables lists them", name)
	}
	if entities[i].Err != nil {
		return nil, entities[i].Err
	}

	snap.Next = entities[i].Next
	return &page{entity: entities[i]}, nil
}

func (p *page) add(cells [][]byte) {
	row := make([]duck.Value, len(cells))
	for i, cell := range cells {
		row[i] = duck.Value{Text: string(cell), Null: cell == nil}
		p.bytes += len(cell)
	}
	p.rows = append(p.rows, row)
}

func (p *page) answer() object {
	result := query.Result{Rows: p.rows}
	for _, column := range p.entity.Columns {
		result.Columns = append(result.Columns, query.Column{Name: column.Name, Type: column.Type})
	}

	return object{
		"rows":            json.RawMessage(result.AppendJSON(nil)),
		"applied_through": p.entity.Next - 1,
		"total_rows":      p.entity.Rows,
		"next_page":       p.next,
	}
}
