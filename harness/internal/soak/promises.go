package soak

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/harness/internal/live"
	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify/recording"
	"github.com/mynah-indexer/mynah/verify/replay"
)

// cleanRun is a backfill of the same range that had no trouble.
type cleanRun struct {
	files vfs.FS
	seen  sighting
}

func (r *run) runClean() (cleanRun, error) {
	o := r.plainOptions(vfs.NewMem(), r.honest())
	o.Settings.Path = indexer.Direct
	// A generated nest's entity is recomputed instead, which is independent and quicker.
	if r.plan.generated() {
		o.Nest = r.nest.WithoutEntities()
	}

	if _, err := live.Backfill(r.ctx, o); err != nil {
		return cleanRun{}, err
	}
	seen, err := r.look(o.FS, o.Nest)
	return cleanRun{files: o.FS, seen: seen}, err
}

// checkPromises returns the first promise that the finished run has broken.
func (r *run) checkPromises() error {
	clean, err := r.runClean()
	if err != nil {
		return fmt.Errorf("the clean run: %w", err)
	}

	for i, seen := range r.sightings {
		if err := r.judge(seen, clean.seen); err != nil {
			return fmt.Errorf("reader %d: %w", i+1, err)
		}
	}

	// From here on, only the winning fork will do.
	r.pastNodes = nil
	own, err := r.judgeEnd(clean.seen)
	if err != nil {
		return err
	}
	if err := r.checkTapes(own, clean); err != nil {
		return err
	}

	// A backfill takes over from the follower, and seals its tail.
	if r.plan.follow {
		if _, err := live.Backfill(r.ctx, r.plainOptions(r.files, r.honest())); err != nil {
			return fmt.Errorf("a backfill after following: %w", err)
		}
		if _, err := r.judgeEnd(clean.seen); err != nil {
			return fmt.Errorf("after a backfill: %w", err)
		}
	}
	return sameBytes(r.files, clean.files)
}

// judge holds what a reader saw against a clean run's final rows, and against the generator on some fork.
func (r *run) judge(seen, clean sighting) error {
	from := seen.rows.From
	to := min(seen.unfinal-1, clean.rows.To)
	isSettled := seen.unfinal > from && len(r.nest.Unresolved(seen.rows, 0, to)) == 0
	if isSettled && seen.digest(from, to) != clean.digest(from, to) {
		return fmt.Errorf("the final rows of blocks %d to %d are not a clean run's", from, to)
	}
	if !r.plan.generated() {
		return nil
	}

	for name, next := range seen.applied {
		if !slices.Equal(seen.entities[name], recompute(seen.rows, next)) {
			return fmt.Errorf("entity %s is not what the blocks below %d give", name, next)
		}
	}

	// Logs that are lost in silence are found by a later look, which may come after a reader's.
	if seen.mayLackUnfinalRows {
		return nil
	}

	err := r.node.Node().CheckBatch(seen.rows)
	for _, past := range slices.Backward(r.pastNodes) {
		if err != nil && past.CheckBatch(seen.rows) == nil {
			return nil
		}
	}
	return err
}

// judgeEnd reads and judges the run's own dataset, whose entities must by now be up to date.
func (r *run) judgeEnd(clean sighting) (sighting, error) {
	own, err := r.look(r.files, r.nest)
	if err != nil {
		return own, err
	}

	for _, e := range r.nest.Entities {
		// A user's entity may be one that fails in a clean run too.
		_, inClean := clean.applied[e.Name]
		if (inClean || r.plan.generated()) && own.applied[e.Name] != own.rows.To+1 {
			return own, fmt.Errorf("entity %s has not had every block", e.Name)
		}
		if inClean && !slices.Equal(own.entities[e.Name], clean.entities[e.Name]) {
			return own, fmt.Errorf("entity %s is not a clean run's", e.Name)
		}
	}
	return own, r.judge(own, clean)
}

// checkTapes replays the run's tapes, by content and exactly.
func (r *run) checkTapes(own sighting, clean cleanRun) error {
	paths, err := recording.Parts(r.files, tapeDir)
	if err != nil {
		return err
	}
	tape, err := tapes.Join(tapeDir, paths, recording.Opener(r.files))
	if err != nil {
		return err
	}
	defer tape.Close()

	// Where tapes expire, the early blocks may be gone, or even all final ones.
	expires := r.plan.follow && r.plan.expire
	covered := tape.Range()
	if covered == nil && expires {
		return nil
	}
	// A follower's last final block is never a null round, and a backfill's may be.
	if r.plan.follow && covered != nil && r.plan.chain.IsNullRound(clean.seen.rows.To) && covered.To == r.plan.chain.AtOrBelow(clean.seen.rows.To) {
		return r.replayExactly(tape, own)
	}
	if covered == nil || covered.To != clean.seen.rows.To || covered.From != clean.seen.rows.From && !expires {
		return fmt.Errorf("the tape does not cover all that was committed: %s", tape.Coverage())
	}

	if err := r.replayByContent(tape, clean); err != nil {
		return fmt.Errorf("replay by content: %w", err)
	}
	if err := r.replayExactly(tape, own); err != nil {
		return fmt.Errorf("exact replay: %w", err)
	}
	return nil
}

func (r *run) replayOptions(tape *tapes.Tape) replay.Options {
	o := replay.Options{Tape: tape, Nest: r.nest.WithoutEntities(), Data: dataDir, FS: vfs.NewMem(), Settings: r.plan.lives[0].settings}
	o.Settings.Prove = recording.HasEvidence(tape, r.nest)
	return o
}

func (r *run) replayByContent(tape *tapes.Tape, clean cleanRun) error {
	o := r.replayOptions(tape)
	if _, err := replay.Backfill(r.ctx, o); err != nil {
		return err
	}

	// A dataset that starts later is cut at other blocks.
	if tape.Range().From != clean.seen.rows.From {
		return nil
	}
	return sameBytes(o.FS, clean.files)
}

func (r *run) replayExactly(tape *tapes.Tape, own sighting) error {
	o := r.replayOptions(tape)
	if _, err := replay.Exact(r.ctx, o); err != nil {
		return err
	}
	again, err := r.look(o.FS, o.Nest)
	if err != nil {
		return err
	}

	from := again.rows.From
	final := own.unfinal - 1
	if again.rows.To != own.rows.To || again.digest(from, final) != own.digest(from, final) {
		return fmt.Errorf("it gives other rows, in blocks %d to %d", from, again.rows.To)
	}
	if !r.plan.generated() {
		return nil
	}
	return r.node.Node().CheckBatch(again.rows)
}

// sameBytes compares a dataset's sealed files with a clean run's.
func sameBytes(files, cleanFiles vfs.FS) error {
	got, err := listSealed(files)
	if err != nil {
		return err
	}
	want, err := listSealed(cleanFiles)
	if err != nil {
		return err
	}

	if slices.Equal(got, want) {
		return nil
	}
	others := slices.DeleteFunc(got, func(file string) bool { return slices.Contains(want, file) })
	return fmt.Errorf("the segments are not a clean run's: %.300s", strings.Join(others, ", "))
}

// listSealed lists a dataset's files with their hashes, and the files that its manifest does not name.
func listSealed(files vfs.FS) ([]string, error) {
	dataset, err := segment.Open(files, dataDir)
	if err != nil {
		return nil, err
	}
	list, err := dataset.Unlisted()
	if err != nil {
		return nil, err
	}

	for _, file := range append(allSegments(dataset), segment.Segment{File: segment.ManifestName}) {
		data, err := disk.ReadFile(files, dataset.Path(file))
		if err != nil {
			return nil, err
		}
		list = append(list, fmt.Sprintf("%s %.4x", file.File, sha256.Sum256(data)))
	}
	slices.Sort(list)
	return list, nil
}
