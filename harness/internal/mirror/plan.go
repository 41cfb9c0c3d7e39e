package mirror

import (
	"context"
	"iter"
	"slices"

	"github.com/mynah-indexer/mynah/indexer"
)

// copyBytes is how much text gathers, over all tables, before it is sent.
const copyBytes = 2 << 20

// write is something that is to be done to the database.
type write func(context.Context, *session) error

// plan turns changes into writes, until the feed or ctx ends.
func plan(ctx context.Context, changes iter.Seq2[indexer.Change, error], writes chan<- write) error {
	p := &planner{done: ctx.Done(), writes: writes, pending: map[*indexer.Table]*encodedRows{}}
	for change, err := range changes {
		if err != nil {
			return err
		}
		p.add(change)
	}
	return nil
}

// planner gathers rows into large COPYs, and decides where transactions end.
type planner struct {
	done   <-chan struct{}
	writes chan<- write

	pending      map[*indexer.Table]*encodedRows
	pendingBytes int
	// halfway says that readers must not see the changes so far until the feed has caught up.
	halfway bool
}

// encodedRows is some rows of one table, as COPY reads them.
type encodedRows struct {
	table string
	text  []byte
	count uint64
}

func (e *encodedRows) add(row indexer.Row) {
	// append grows a large slice by only a quarter, and the copying would be a third of the mirror's work.
	if room := cap(e.text) - len(e.text); room < len(e.text)/16 {
		e.text = slices.Grow(e.text, len(e.text))
	}

	e.text = appendRow(e.text, row)
	e.count++
}

func (p *planner) add(change indexer.Change) {
	if change.Kind == indexer.ChangeRows {
		p.addRows(change.Rows)
		return
	}

	p.flush()
	switch change.Kind {
	case indexer.ChangeReorg:
		p.halfway = true
		p.send(func(ctx context.Context, s *session) error { return s.takeBack(ctx, change.Block) })
	case indexer.ChangeReset:
		p.halfway = true
		p.send(func(ctx context.Context, s *session) error { return s.resetEntity(ctx, change.Entity) })
	case indexer.ChangeUpdate:
		p.halfway = true
		p.addUpdate(change)
	case indexer.ChangeProgress:
		p.halfway = p.halfway && change.Progress.More
		if !p.halfway {
			p.send(func(ctx context.Context, s *session) error { return s.commit(ctx, change) })
		}
	}
}

func (p *planner) addRows(rows []indexer.Row) {
	for _, row := range rows {
		encoded := p.pending[row.Table()]
		if encoded == nil {
			encoded = &encodedRows{table: row.Table().Name}
			p.pending[row.Table()] = encoded
		}

		before := len(encoded.text)
		encoded.add(row)
		p.pendingBytes += len(encoded.text) - before
	}

	if p.pendingBytes >= copyBytes {
		p.flush()
	}
}

func (p *planner) flush() {
	for _, encoded := range p.pending {
		p.send(func(ctx context.Context, s *session) error { return s.copyRows(ctx, encoded) })
	}
	clear(p.pending)
	p.pendingBytes = 0
}

// addUpdate replaces an entity's rows by deleting and adding them.
func (p *planner) addUpdate(change indexer.Change) {
	encoded := &encodedRows{table: change.Entity.Name}
	var keys [][]byte
	for _, row := range change.Rows {
		encoded.add(row)
		keys = append(keys, keyOf(row))
	}
	for _, row := range change.Removed {
		keys = append(keys, keyOf(row))
	}

	p.send(func(ctx context.Context, s *session) error { return s.deleteKeys(ctx, encoded.table, keys) })
	p.send(func(ctx context.Context, s *session) error { return s.copyRows(ctx, encoded) })
}

// send queues a write. Once the context has ended it queues no more, so that no commit can follow a dropped write.
func (p *planner) send(w write) {
	select {
	case p.writes <- w:
	case <-p.done:
		p.writes = nil
	}
}
