package api

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	// stepRows is about how many sealed rows are read at a time.
	stepRows  = 5000
	heartbeat = 15 * time.Second
	// maxUnfinal bounds what a cursor can make the server read.
	maxUnfinal   = 1_000_000
	cursorFormat = "%d-%d-%d-%x-%d"
)

// position is what a client has: a table's rows of the blocks first to next-1. Those from unfinal on could
// still change when they were sent, so the cursor has the sum of their hashes to tell.
type position struct {
	first, next, unfinal, sum uint64
	revisions                 int
}

// mark is the hash of one block's rows.
type mark struct{ block, hash uint64 }

// feed is one client's stream.
type feed struct {
	position
	table string
	marks []mark
	// checked says that marks was true of the hot store at epoch. After resuming, only their sum is known.
	checked bool
	epoch   uint64
	out     []byte
}

func (f *feed) line(format string, args ...any) {
	f.out = fmt.Appendf(f.out, `{`+format+`,"cursor":"`+cursorFormat+`"}`+"\n", append(args, f.first, f.next, f.unfinal, f.sum, f.revisions)...)
}

func (s *Server) stream(w http.ResponseWriter, r *http.Request) error {
	f, err := s.startFeed(r)
	if err != nil {
		return err
	}
	return s.streams.with(r.Context(), 0, func(struct{}) error {
		w.Header().Set("Content-Type", "application/x-ndjson")
		for sent := (time.Time{}); r.Context().Err() == nil; {
			before, behind := f.position, false
			// Revisions are read first, so that rows are never older than what the cursor says of them.
			revisions, err := s.source.Revisions()
			if f.out = f.out[:0]; err == nil {
				err = s.read(r.Context(), func(snap *snapshot.Snapshot) (err error) { behind, err = f.step(snap, revisions); return err })
			}
			if err != nil && !errors.Is(err, errOverloaded) {
				text, _ := json.Marshal(asFailure(err))
				f.line(`"type":"error","error":%s`, text)
				_ = send(w, f.out) // it is the last thing to say
				return nil
			} else if f.position != before || time.Since(sent) >= heartbeat {
				f.line(`"type":"progress","next_block":%d,"unfinal_from":%d`, f.next, f.unfinal)
				if sent = time.Now(); send(w, f.out) != nil || http.NewResponseController(w).Flush() != nil {
					return nil
				}
			}
			if !behind {
				select {
				case <-time.After(s.StreamPoll):
				case <-r.Context().Done():
				}
			}
		}
		return nil
	})
}

func (s *Server) startFeed(r *http.Request) (*feed, error) {
	f, cursor, from := &feed{table: r.PathValue("table")}, r.URL.Query().Get("cursor"), r.URL.Query().Get("from")
	revisions, err := s.source.Revisions()
	if err != nil {
		return nil, err
	}
	return f, s.read(r.Context(), func(snap *snapshot.Snapshot) (err error) {
		if _, err := findTable(snap, f.table); err != nil {
			return err
		}
		if cursor != "" {
			if _, err := fmt.Sscanf(cursor, cursorFormat, &f.first, &f.next, &f.unfinal, &f.sum, &f.revisions); err != nil || f.next-f.unfinal > maxUnfinal || uint(f.revisions) > uint(len(revisions)) {
				return badRequest("that is no cursor of this dataset")
			}
		} else if f.next, f.revisions = snap.From, len(revisions); from != "" {
			f.next, err = parseNumber("from", from)
		}
		if cursor == "" {
			f.first, f.unfinal = f.next, f.next
		}
		if err == nil && (f.unfinal < snap.From || cursor == "" && f.next > snap.Next) {
			return notHeld(f.unfinal, snap)
		}
		return err
	})
}

// takeBack tells the client to drop its rows from a block on.
func (f *feed) takeBack(from uint64) {
	if from >= f.next {
		return
	}
	if !f.checked {
		from = min(from, f.unfinal)
	}
	f.next, f.unfinal = from, min(f.unfinal, from)
	f.keep(func(m mark) bool { return m.block < from })
	f.line(`"type":"reorg","from_block":%d`, from)
}

func (f *feed) keep(wanted func(mark) bool) {
	f.marks, f.sum = slices.DeleteFunc(f.marks, func(m mark) bool { return !wanted(m) }), 0
	for _, m := range f.marks {
		f.sum += m.hash
	}
}

var errEnough = errors.New("enough for one step")

// eachBlock passes on the JSON of a table's rows in each of the blocks from to to that has some.
func eachBlock(snap *snapshot.Snapshot, table int, from, to uint64, take func(m mark, text []byte), done func(through uint64) error) error {
	var text []byte
	return snap.Read(from, to, func(t *rows.Schema) bool { return t == snap.Schemas[table] }, func(batch *rows.Batch) error {
		for t, lo, hi := batch.Tables[table], 0, 0; lo < t.Len(); lo = hi {
			_, hi = t.Between(t.Blocks()[lo], t.Blocks()[lo])
			text = appendRows(text[:0], t, lo, hi, nil)
			hash := sha256.Sum256(text)
			take(mark{t.Blocks()[lo], binary.BigEndian.Uint64(hash[:])}, text)
		}
		return done(batch.To)
	})
}

// check holds the rows that could change against the snapshot.
func (f *feed) check(snap *snapshot.Snapshot, table int) error {
	epoch := uint64(0)
	if snap.Hot != nil {
		epoch = snap.Hot.Epoch
	}
	if f.checked && f.epoch == epoch && f.next <= snap.Next {
		return nil
	}
	var marks []mark
	changed, sum := max(f.unfinal, min(f.next, snap.Next)), uint64(0)
	if f.unfinal < changed {
		if err := eachBlock(snap, table, f.unfinal, changed-1, func(m mark, _ []byte) { marks, sum = append(marks, m), sum+m.hash }, func(uint64) error { return nil }); err != nil {
			return err
		}
	}
	if !f.checked && sum == f.sum {
		f.marks, f.checked = marks, true
	}
	same := 0
	for same < min(len(marks), len(f.marks)) && marks[same] == f.marks[same] {
		same++
	}
	for _, list := range [][]mark{marks, f.marks} {
		if same < len(list) {
			changed = min(changed, list[same].block)
		}
	}
	if !f.checked {
		changed = f.unfinal
	}
	f.takeBack(changed)
	f.checked, f.epoch = true, epoch
	return nil
}

// step adds some lines, and reports whether there is more to send at once.
func (f *feed) step(snap *snapshot.Snapshot, revisions []uint64) (behind bool, err error) {
	table, err := findTable(snap, f.table)
	if err != nil {
		return false, err
	}
	if news := revisions[min(f.revisions, len(revisions)):]; len(news) > 0 {
		f.revisions = len(revisions)
		f.takeBack(max(slices.Min(news), snap.From, f.first))
	}
	if err := f.check(snap, table); err != nil {
		return false, err
	}
	reach := func(next uint64) {
		f.next, f.unfinal = next, max(f.unfinal, min(next, snap.Unfinal))
		f.keep(func(m mark) bool { return m.block >= f.unfinal })
	}
	if reach(f.next); f.next >= snap.Next {
		return false, nil
	}
	to := snap.Next - 1
	if files := snap.Segments(f.table, f.next, to); len(files) > 0 {
		file := files[0]
		to = min(file.To, max(f.next, file.From)+(file.To-file.From)/(1+file.Rows/stepRows))
	}
	err = eachBlock(snap, table, f.next, to, func(m mark, text []byte) {
		f.marks = append(f.marks, m)
		reach(m.block + 1)
		f.line(`"type":"rows","block":%d,"rows":%s`, m.block, text)
	}, func(through uint64) error {
		if reach(through + 1); len(f.out) > 1<<20 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return f.next < snap.Next, err
}
