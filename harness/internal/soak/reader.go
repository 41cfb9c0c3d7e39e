package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/sim/faulty"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

// sighting is what a reader saw.
type sighting struct {
	rows *rows.Batch
	// unfinal is the first block that was not final.
	unfinal uint64
	// mayLackUnfinalRows says that an endpoint has been losing logs in silence.
	mayLackUnfinalRows bool
	// entities holds each readable entity's rows, and applied the first block that it has not had.
	entities map[string][]string
	applied  map[string]uint64
}

func (s sighting) digest(from, to uint64) string {
	return s.rows.Slice(from, to).Tree().Digest(from, to)
}

// look reads a whole dataset as another process would.
func (r *run) look(files vfs.FS, n *nest.Nest) (sighting, error) {
	source := snapshot.New(files, dataDir, n)
	for {
		snap, err := source.Take(context.WithoutCancel(r.ctx))
		if err != nil {
			return sighting{}, err
		}

		seen, err := see(snap)
		snap.Release()
		if err == nil || !snap.Overtaken() {
			return seen, err
		}
	}
}

func see(snap *snapshot.Snapshot) (sighting, error) {
	s := sighting{
		rows:     rows.NewBatch(snap.Schemas),
		unfinal:  snap.Unfinal,
		entities: map[string][]string{},
		applied:  map[string]uint64{},
	}
	s.rows.From = snap.From
	s.rows.To = snap.Next - 1

	entities, err := snap.Entities()
	if err != nil {
		return s, err
	}
	for _, e := range entities {
		if e.Err != nil {
			continue
		}
		s.applied[e.Name] = e.Next
		err := snap.Hot.EntityRows(e.Name, nil, func(_ []byte, cells [][]byte) (bool, error) {
			s.entities[e.Name] = append(s.entities[e.Name], fmt.Sprintf("%s", cells))
			return true, nil
		})
		if err != nil {
			return s, err
		}
	}

	err = snap.Read(s.rows.From, s.rows.To, snapshot.AllTables, func(b *rows.Batch) error {
		s.rows.AddFrom(b, b.From, b.To)
		return nil
	})
	return s, err
}

// read notes what a reader sees now. That is judged at the end, when all forks are known.
func (r *run) read() {
	const mostSightings = 12
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sightings) >= mostSightings {
		return
	}

	seen, err := r.look(r.files, r.nest)
	if err == nil {
		seen.mayLackUnfinalRows = r.plan.losesLogs()
		r.sightings = append(r.sightings, seen)
	} else if !errors.Is(err, segment.ErrNoDataset) && r.readerErr == nil {
		r.readerErr = fmt.Errorf("a reader failed: %w", err)
	}
}

// losesLogs reports whether some life of the plan has an endpoint that leaves logs out without an error.
func (p *plan) losesLogs() bool {
	silent := []faulty.Fault{faulty.FiredPruned, faulty.FiredSilentCap, faulty.FiredSilentBlocks, faulty.FiredSpoilt}
	for life := range p.lives {
		for _, t := range p.troublesIn(life) {
			if t.kind == "empty-logs" || slices.Contains(silent, lastingKinds[t.kind].sign) {
				return true
			}
		}
	}
	return false
}

// readDuringLife is read, unless the life has a trouble that only spot checks can
// find. The indexer may then commit wrong rows, if it takes them back before it ends.
func (r *run) readDuringLife(troubles []trouble) {
	if !slices.ContainsFunc(troubles, func(t trouble) bool { return lastingKinds[t.kind].sampled }) {
		r.read()
	}
}

// complete reports whether no final row waits for a document.
func (r *run) complete() bool {
	seen, err := r.look(r.files, r.nest)
	return err == nil && len(r.nest.Unresolved(seen.rows, 0, seen.unfinal-1)) == 0
}
