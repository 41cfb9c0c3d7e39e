package soak

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
	"github.com/mynah-indexer/mynah/tapes"
	"github.com/mynah-indexer/mynah/verify"
)

// damage flips a bit between two lives. Damage to a cache stays, and must not
// matter. Any other is done to a copy of the files, and must be found there.
func (r *run) damage(t trouble) error {
	switch t.kind {
	case "damaged-cache":
		_, err := r.flipBit(t, r.files, dataDir+"/children.json.gz", nil)
		return err
	case "damaged-tape":
		return r.damageTape(t, clone(r.files))
	}
	return r.damageDataset(t, clone(r.files))
}

// flipBit damages a file, if it is there and not empty, and reports whether it did.
// If within is given, the bit is in that text.
func (r *run) flipBit(t trouble, files vfs.FS, path string, within []byte) (bool, error) {
	data, err := disk.ReadFile(files, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil || len(data) == 0 {
		return false, err
	}

	at := int(t.seed % uint64(len(data)))
	if within != nil {
		at = bytes.Index(data, within) + at%len(within)
	}
	data[at] ^= 1
	r.fire(t.kind, 1)
	return true, disk.Replace(files, path, data)
}

func readTape(files vfs.FS) (*tapes.Tape, error) {
	data, err := disk.ReadFile(files, tapePath)
	if err != nil {
		return nil, err
	}
	return tapes.Read(tapePath, bytes.NewReader(data), int64(len(data)))
}

func (r *run) damageTape(t trouble, files vfs.FS) error {
	// Damage to an unfinished tape can pass for its torn end. One that does not open fails a later check.
	whole, _ := readTape(files)
	if whole == nil || !whole.Finished() {
		return nil
	}
	if _, err := r.flipBit(t, files, tapePath, nil); err != nil {
		return err
	}

	damaged, err := readTape(files)
	if err == nil && damaged.Verify() == nil {
		return fmt.Errorf("a flipped bit in %s was not found", tapePath)
	}
	return nil
}

func (r *run) damageDataset(t trouble, files vfs.FS) error {
	// With no dataset there is nothing to damage.
	dataset, _ := segment.Open(files, dataDir)
	if dataset == nil || dataset.Rows == 0 {
		return nil
	}

	target := slices.MinFunc(allSegments(dataset), func(a, b segment.Segment) int { return strings.Compare(a.Hash, b.Hash) })
	var within []byte
	if t.kind == "damaged-manifest" {
		target = segment.Segment{File: segment.ManifestName}
		within = []byte(dataset.Digest)
	}
	flipped, err := r.flipBit(t, files, dataset.Path(target), within)
	if err != nil || !flipped {
		return err
	}

	report, err := verify.Dataset(files, dataDir)
	if err != nil || report.Status != reports.Fail {
		return fmt.Errorf("a flipped bit in %s was not found", target.File)
	}
	return nil
}

func allSegments(dataset *segment.Dataset) []segment.Segment {
	return slices.Concat(slices.Collect(maps.Values(dataset.Tables))...)
}
