package api

import (
	"bytes"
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
	maxPage      = 10_000
	maxPageBytes = 8 << 20
)

var hexText = regexp.MustCompile(`^0[xX][0-9a-fA-F]*$`)

// entityKeys returns the keys that a path may mean: as it is written, and with hex in the case that tables have.
func entityKeys(escapedPath string) (keys [2][]byte) {
	for _, part := range strings.Split(escapedPath, "/")[3:] { // after /derived/{entity}
		text, _ := url.PathUnescape(part) // the server has parsed it
		if keys[0] = hot.AppendCell(keys[0], []byte(text)); hexText.MatchString(text) {
			text = strings.ToLower(text)
		}
		keys[1] = hot.AppendCell(keys[1], []byte(text))
	}
	return keys
}

// derived answers with a page of an entity's rows, or the one with a key, and the block that they are as of.
func (s *Server) derived(w http.ResponseWriter, r *http.Request) error {
	limit, err := parseNumber("limit", cmp.Or(r.URL.Query().Get("limit"), "1000"))
	from, hexErr := hex.DecodeString(r.URL.Query().Get("page"))
	if err != nil || hexErr != nil || limit < 1 || limit > maxPage {
		return badRequest("limit is from 1 to %d, and page is an earlier answer's next_page", maxPage)
	}
	return s.answer(w, r, func(snap *snapshot.Snapshot) (map[string]any, error) {
		entities, err := snap.Entities()
		i := slices.IndexFunc(entities, func(e snapshot.Entity) bool { return e.Name == r.PathValue("entity") })
		if err != nil || i < 0 {
			return nil, cmp.Or(err, notFound("there is no entity %.100q; /tables lists them", r.PathValue("entity")))
		} else if entities[i].Err != nil {
			return nil, entities[i].Err
		}
		p := page{Entity: entities[i].Entity, view: snap.Hot}
		if snap.Next = p.Next; r.PathValue("key") == "" {
			err = p.list(from, int(limit))
		} else {
			err = p.find(entityKeys(r.URL.EscapedPath()))
		}
		for _, c := range p.Columns {
			p.result.Columns = append(p.result.Columns, query.Column(c))
		}
		return map[string]any{"rows": json.RawMessage(p.result.AppendJSON(nil)), "applied_through": p.Next - 1, "total_rows": p.Rows, "next_page": p.next}, err
	})
}

type page struct {
	hot.Entity
	view   *hot.View
	result query.Result
	bytes  int
	next   *string
}

func (p *page) add(cells [][]byte) {
	row := make([]duck.Value, len(cells))
	for i, cell := range cells {
		row[i], p.bytes = duck.Value{Text: string(cell), Null: cell == nil}, p.bytes+len(cell)
	}
	p.result.Rows = append(p.result.Rows, row)
}

func (p *page) list(from []byte, limit int) error {
	return p.view.EntityRows(p.Name, from, func(key []byte, cells [][]byte) (bool, error) {
		if len(p.result.Rows) == limit || p.bytes > maxPageBytes {
			p.next = new(hex.EncodeToString(key))
		} else {
			p.add(cells)
		}
		return p.next == nil, nil
	})
}

func (p *page) find(keys [2][]byte) error {
	for _, wanted := range keys {
		if err := p.view.EntityRows(p.Name, wanted, func(key []byte, cells [][]byte) (bool, error) {
			if bytes.Equal(key, wanted) {
				p.add(cells)
			}
			return false, nil
		}); err != nil || len(p.result.Rows) > 0 {
			return err
		}
	}
	return notFound("%s has no row with that key as of block %d; give one part of the path for each column of the key", p.Name, p.Next-1)
}
