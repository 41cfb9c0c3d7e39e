package tapes

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Opened is a file opened for reading. *os.File is one.
type Opened interface {
	io.ReaderAt
	io.Closer
}

// Opener opens a file and tells its size.
type Opener func(path string) (file Opened, size int64, err error)

var partName = regexp.MustCompile(`^\d{8}\.tape$`)

// PartName is the name of the nth tape in a folder of them.
func PartName(n int) string { return fmt.Sprintf("%08d.tape", n) }

// Parts picks out of a folder's files the tapes that make one recording, in order.
func Parts(names []string) []string {
	return slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !partName.MatchString(name) })))
}

// Open reads the index of a tape, or of a folder of chained tapes as one, and checks
// its hash chain. A tape that was cut off opens as far as its last whole record.
func Open(path string) (*Tape, error) { return Join(path, expandFolder(path), openFile) }

// Union opens unrelated tapes as one, for their facts. Of two that disagree, the later one given wins.
func Union(paths ...string) (*Tape, error) {
	var all []string
	for _, path := range paths {
		all = append(all, expandFolder(path)...)
	}
	return join(strings.Join(paths, " with "), all, openFile, false, map[string]int64{})
}

func expandFolder(path string) (paths []string) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}
	}
	for _, entry := range entries {
		if partName.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(path, entry.Name()))
		}
	}
	return paths
}

func openFile(path string) (Opened, int64, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: path, Err: errors.New("not a file")}
	}
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

// Join opens files as one tape. Each must name the one before it, and one that
// replaces others hides those that a crash has left.
func Join(name string, paths []string, open Opener) (*Tape, error) {
	return join(name, paths, open, true, map[string]int64{})
}

// join reads each file only as far as ends says, if it names it.
func join(name string, paths []string, open Opener, chained bool, ends map[string]int64) (*Tape, error) {
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s is %w: it is a folder with no tapes in it; check the path", name, ErrForeign)
	}
	t, previous := &Tape{name: name}, ""
	for i, path := range paths {
		file, size, err := open(path)
		if err != nil {
			return nil, errors.Join(fmt.Errorf("%w: %w", ErrForeign, err), t.Close())
		}
		sessions := len(t.sessions)
		t.parts = append(t.parts, &part{reader: reader{path, file}, closer: file})
		end, known := ends[path]
		if !known {
			end = size
		}
		err = t.scan(end)
		if offset, lost := t.lostFrom(end, err); lost && !known {
			ends[path] = offset
			_ = t.Close() // they were only read
			return join(name, paths, open, chained, ends)
		} else if err != nil {
			return nil, errors.Join(err, t.Close())
		}
		t.last().torn = size - t.last().end
		switch {
		case len(t.sessions) == sessions && i > 0: // a crash left it before its first record
			t.parts = t.parts[:len(t.parts)-1]
			_ = file.Close()
		case len(t.sessions) == sessions || !chained:
		case t.sessions[sessions].Replaces != "" && i > 0:
			_ = t.Close() // they were only read
			return join(name, paths[i:], open, chained, ends)
		case previous != "" && t.sessions[sessions].Previous != previous:
			return nil, errors.Join(fmt.Errorf("%w: %s does not follow the tape before it: one is missing, cut short or from another recording", ErrDamaged, path), t.Close())
		default:
			previous = cmp.Or(t.sessions[sessions].Replaces, t.Hash())
		}
	}
	t.index.settle(t.records)
	return t, nil
}

// Beginning returns how the first session in a file began, or nil if that is cut off. It reads no more than that.
func Beginning(path string, open Opener) (*Begin, error) {
	file, size, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	first, err := (&reader{path, file}).entry(1, 0, [32]byte{})
	if errors.Is(err, errTorn) || err == nil && first.header.size() > size {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return first.Begin, nil
}
