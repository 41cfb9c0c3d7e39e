package verify

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/dustin/go-humanize/english"

	"github.com/mynah-indexer/mynah/indexer/disk"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
)

// SameBytes compares two segments folders, and traces a difference to a row if it can.
func SameBytes(files vfs.FS, a, b *segment.Dataset, nameA, nameB string) (reports.Check, error) {
	name := nameA + " = " + nameB
	differing, count, err := firstDifferentFile(files, a, b)
	switch {
	case err != nil:
		return reports.Check{}, err
	case differing == "" && a.Rows == 0:
		return unclear(name, "there are no rows to compare; check the nest's addresses and the range"), nil
	case differing == "":
		return reports.Judge(name, english.Plural(count, "file", "")+" and the manifest are the same, byte for byte", nil), nil
	}

	check := reports.Check{Name: name, Status: reports.Fail}
	found, err := FirstDifference(a, b, min(a.FromBlock, b.FromBlock), max(a.SealedThrough, b.SealedThrough))
	switch {
	case errors.Is(err, segment.ErrDamaged):
		check.Summary = err.Error()
	case err != nil:
		return reports.Check{}, err
	case found == nil:
		check.Summary = differing + " differs, though the rows are the same"
	default:
		check.Summary = found.Describe(nameA, nameB)
		check.Details = []string{found.Diff}
		check.Data = found
	}
	return check, nil
}

// firstDifferentFile returns the name of the first file that differs or, if none does, the number of segments.
func firstDifferentFile(files vfs.FS, a, b *segment.Dataset) (name string, count int, err error) {
	// The manifest goes first. Once it is the same, both list the same files.
	list := []segment.Segment{{File: segment.ManifestName}}
	for _, table := range slices.Sorted(maps.Keys(a.Tables)) {
		list = append(list, a.Tables[table]...)
	}

	for _, s := range list {
		inA, err := disk.ReadFile(files, a.Path(s))
		if err != nil {
			return "", 0, err
		}
		inB, err := disk.ReadFile(files, b.Path(s))
		if err != nil {
			return "", 0, err
		}
		if !bytes.Equal(inA, inB) {
			return s.File, 0, nil
		}
	}
	return "", len(list) - 1, nil
}
