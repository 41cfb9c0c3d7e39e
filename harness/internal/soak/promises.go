package soak

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/replay"
)

func addEntities(files nest.Bundle) {
	files[nest.EntitiesFile] = `entities = [{name = "holders", sql = "holders.sql", key = ["holder"], max_rows = 100_000}]`
	files["holders.sql"] = `SELECT holder, sum(change) AS balance, min(change) AS least
FROM (SELECT "to" AS holder, value_big AS change FROM token__transfer UNION ALL SELECT "from", -value_big FROM token__transfer) GROUP BY holder`
}

// recompute gives the rows of the entity above from the transfers below a block.
func recompute(batch *rows.Batch, next uint64) (all []string) {
	t := batch.Tables[slices.IndexFunc(batch.Tables, func(t *rows.Table) bool { return t.Name == "token__transfer" })]
	changes := map[string][]*big.Int{}
	for row := 0; row < t.Len() && t.Blocks()[row] < next; row++ {
		cells := t.Row(row)
		value, _ := new(big.Int).SetString(cells["value"], 10)
		changes[cells["to"]] = append(changes[cells["to"]], value)
		changes[cells["from"]] = append(changes[cells["from"]], new(big.Int).Neg(value))
	}
	for _, holder := range slices.Sorted(maps.Keys(changes)) {
		balance := new(big.Int)
		for _, change := range changes[holder] {
			balance.Add(balance, change)
		}
		all = append(all, fmt.Sprintf("[%s %s %s]", holder, balance, slices.MinFunc(changes[holder], (*big.Int).Cmp)))
	}
	return all
}

// sighting is what a reader saw.
type sighting struct {
	rows    *rows.Batch
	unfinal uint64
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
		s, err := see(snap)
		if snap.Release(); err == nil || !snap.Overtaken() {
			return s, err
		}
	}
}

func see(snap *snapshot.Snapshot) (sighting, error) {
	s := sighting{rows.NewBatch(snap.Schemas), snap.Unfinal, map[string][]string{}, map[string]uint64{}}
	s.rows.From, s.rows.To = snap.From, snap.Next-1
	entities, err := snap.Entities()
	for _, e := range entities {
		if e.Err == nil {
			s.applied[e.Name] = e.Next
			err = errors.Join(err, snap.Hot.EntityRows(e.Name, nil, func(_ []byte, cells [][]byte) (bool, error) {
				s.entities[e.Name] = append(s.entities[e.Name], fmt.Sprintf("%s", cells))
				return true, nil
			}))
		}
	}
	return s, errors.Join(err, snap.Read(snap.From, snap.Next-1, snapshot.AllTables, func(b *rows.Batch) error { s.rows.AddFrom(b, b.From, b.To); return nil }))
}

// read notes what a reader sees now. It is judged at the end, when all forks are known.
func (r *run) read() {
	const most = 12
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.sightings) >= most {
		return
	}
	if s, err := r.look(r.memory, r.nest); err == nil {
		r.sightings = append(r.sightings, s)
	} else if !errors.Is(err, segment.ErrNoDataset) && r.broken == nil {
		r.broken = fmt.Errorf("a reader failed: %w", err)
	}
}

// complete reports whether no final row waits for a document.
func (r *run) complete() bool {
	s, err := r.look(r.memory, r.nest)
	return err == nil && len(r.nest.Unresolved(s.rows, 0, s.unfinal-1)) == 0
}

// judge holds what a reader saw against the generator, on some fork, and its final rows against a clean run's.
func (r *run) judge(s, clean sighting) (err error) {
	if to := min(s.unfinal-1, clean.rows.To); s.unfinal > s.rows.From && len(r.nest.Unresolved(s.rows, 0, to)) == 0 && s.digest(s.rows.From, to) != clean.digest(s.rows.From, to) {
		return fmt.Errorf("the final rows of blocks %d to %d are not a clean run's", s.rows.From, to)
	}
	if r.live == nil {
		return nil
	}
	for name, next := range s.applied {
		if !slices.Equal(s.entities[name], recompute(s.rows, next)) {
			return fmt.Errorf("entity %s is not what the blocks below %d give", name, next)
		}
	}
	for _, node := range slices.Backward(append(r.past[:len(r.past):len(r.past)], r.live.Node())) {
		if failed := node.CheckBatch(s.rows); failed == nil {
			return nil
		} else if err == nil {
			err = failed
		}
	}
	return err
}

func sameBytes(a, b vfs.FS) error {
	var lists [2][]string
	for i, files := range []vfs.FS{a, b} {
		d, err := segment.Open(files, dataDir)
		if err != nil {
			return err
		}
		unlisted, err := d.Unlisted()
		lists[i] = unlisted
		for _, file := range append(slices.Concat(slices.Collect(maps.Values(d.Tables))...), segment.Segment{File: segment.ManifestName}) {
			data, readErr := disk.ReadFile(files, d.Path(file))
			lists[i], err = append(lists[i], fmt.Sprintf("%s %.4x", file.File, sha256.Sum256(data))), errors.Join(err, readErr)
		}
		if slices.Sort(lists[i]); err != nil {
			return err
		}
	}
	if !slices.Equal(lists[0], lists[1]) {
		return fmt.Errorf("the segments are not a clean run's: %.300s", strings.Join(slices.DeleteFunc(lists[0], func(file string) bool { return slices.Contains(lists[1], file) }), ", "))
	}
	return nil
}

func (r *run) checkPromises() error {
	o := r.options(vfs.NewMem(), r.honest())
	if o.Settings.Path = ingest.Direct; r.live != nil {
		o.Nest = r.nest.WithoutEntities()
	}
	if _, err := live.Backfill(r.ctx, o); err != nil {
		return fmt.Errorf("the clean run: %w", err)
	}
	clean, err := r.look(o.FS, o.Nest)
	own, ownErr := r.look(r.memory, r.nest)
	if err = errors.Join(err, ownErr); err != nil {
		return err
	}
	for i, s := range r.sightings {
		if err := r.judge(s, clean); err != nil {
			return fmt.Errorf("reader %d: %w", i+1, err)
		}
	}
	r.past = nil // only the winning fork will do now
	if err := r.judgeEnd(own, clean); err != nil {
		return err
	} else if err := r.checkTape(own, clean, o.FS); err != nil {
		return err
	}
	if r.follow { // a backfill takes over from the follower, and seals its tail
		handOver := r.options(r.memory, r.honest())
		if _, err := live.Backfill(r.ctx, handOver); err != nil {
			return fmt.Errorf("a backfill after following: %w", err)
		} else if own, err = r.look(r.memory, r.nest); err != nil {
			return err
		} else if err := r.judgeEnd(own, clean); err != nil {
			return fmt.Errorf("after a backfill: %w", err)
		}
	}
	return sameBytes(r.memory, o.FS)
}

func (r *run) judgeEnd(s, clean sighting) error {
	for _, e := range r.nest.Entities {
		if _, expected := clean.applied[e.Name]; (r.live != nil || expected) && s.applied[e.Name] != s.rows.To+1 {
			return fmt.Errorf("entity %s has not had every block", e.Name)
		} else if expected && !slices.Equal(s.entities[e.Name], clean.entities[e.Name]) {
			return fmt.Errorf("entity %s is not a clean run's", e.Name)
		}
	}
	return r.judge(s, clean)
}

// checkTape replays the run's tapes exactly and by content.
func (r *run) checkTape(own, clean sighting, cleanFiles vfs.FS) error {
	paths, err := replay.Parts(r.memory, tapeDir)
	if err != nil {
		return err
	}
	tape, err := tapes.Join(tapeDir, paths, replay.Opener(r.memory))
	if err != nil {
		return err
	}
	defer tape.Close()
	covered, expires := tape.Range(), r.follow && r.expire
	if covered == nil && !expires || covered != nil && (covered.To != clean.rows.To || covered.From != clean.rows.From && !expires) {
		return fmt.Errorf("the tape does not cover all that was committed: %s", tape.Coverage())
	} else if covered == nil { // every tape with a final block has expired
		return nil
	}
	o := replay.Options{Tape: tape, Nest: r.nest.WithoutEntities(), Data: dataDir, FS: vfs.NewMem(), Settings: r.lives[0].settings}
	o.Settings.Prove = replay.HasEvidence(tape, r.nest)
	if _, err := replay.Backfill(r.ctx, o); err != nil {
		return fmt.Errorf("replay by content: %w", err)
	} else if covered.From == clean.rows.From {
		if err := sameBytes(o.FS, cleanFiles); err != nil {
			return fmt.Errorf("replay by content: %w", err)
		}
	}
	o.FS = vfs.NewMem()
	if _, err := replay.Exact(r.ctx, o); err != nil {
		return fmt.Errorf("exact replay: %w", err)
	}
	again, err := r.look(o.FS, o.Nest)
	if err == nil && (again.rows.To != own.rows.To || again.digest(again.rows.From, own.unfinal-1) != own.digest(again.rows.From, own.unfinal-1)) {
		return fmt.Errorf("exact replay gives other rows, in blocks %d to %d", again.rows.From, again.rows.To)
	} else if err == nil && r.live != nil {
		err = r.live.Node().CheckBatch(again.rows)
	}
	return err
}
