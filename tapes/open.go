package tapes

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var partName = regexp.MustCompile(`^\d{8}\.tape$`)

// PartName is the name of the nth tape in a folder of them.
func PartName(n int) string { return fmt.Sprintf("%08d.tape", n) }

// Parts picks out of a folder's files the tapes that make one recording, in order.
func Parts(names []string) []string {
	var parts []string
	for _, name := range names {
		if partName.MatchString(name) {
			parts = append(parts, name)
		}
	}
	slices.Sort(parts)
	return parts
}

// Open reads the index of a tape, or of a folder of chained tapes as one, and checks
// its hash chain. A tape that was cut off opens as far as its last whole record.
func Open(path string) (*Tape, error) { return Join(path, expandFolder(path), openFile) }

// Read is Open for a tape that is not a file of its own.
func Read(name string, data io.ReaderAt, size int64) (*Tape, error) {
	return Join(name, []string{name}, func(string) (Opened, int64, error) { return unclosed{data}, size, nil })
}

type unclosed struct{ io.ReaderAt }

func (unclosed) Close() error { return nil }

// Union opens unrelated tapes as one, for their facts. Of two that disagree, the later one given wins.
func Union(paths ...string) (*Tape, error) {
	j := joiner{name: strings.Join(paths, " with "), open: openFile}
	for _, path := range paths {
		j.paths = append(j.paths, expandFolder(path)...)
	}
	return j.join()
}

// Join opens files as one tape. Each must name the one before it, and one that
// replaces others hides those that a crash has left.
func Join(name string, paths []string, open Opener) (*Tape, error) {
	j := joiner{name: name, paths: paths, open: open, chained: true}
	return j.join()
}

// expandFolder returns the tapes in a folder, or the path itself if it is not a folder.
func expandFolder(path string) []string {
	entries, err := os.ReadDir(path)
	if err != nil {
		return []string{path}
	}

	var paths []string
	for _, entry := range entries {
		if partName.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(path, entry.Name()))
		}
	}
	return paths
}

// joiner reads files into one tape. Nothing can be taken out of a tape's index,
// so it starts again when it finds that it has read what it should not have.
type joiner struct {
	name    string
	paths   []string
	open    Opener
	chained bool

	// ends holds the offsets at which a power loss has cut files off.
	ends map[string]int64
	// previous is the hash that the next file must name.
	previous string
}

var errStartAgain = errors.New("the files must be read again")

func (j *joiner) join() (*Tape, error) {
	if len(j.paths) == 0 {
		return nil, fmt.Errorf("%s is %w: it is a folder with no tapes in it; check the path", j.name, ErrForeign)
	}
	j.ends = map[string]int64{}

	for {
		t := &Tape{name: j.name, files: filePool{opener: j.open}}
		err := j.readAll(t)
		if err == nil {
			t.index.settle(t.records)
			return t, nil
		}

		_ = t.Close() // The files were only read.
		if !errors.Is(err, errStartAgain) {
			return nil, err
		}
	}
}

func (j *joiner) readAll(t *Tape) error {
	j.previous = ""
	for i, path := range j.paths {
		sessionsBefore := len(t.sessions)
		if err := j.read(t, path); err != nil {
			return err
		}

		isEmpty := len(t.sessions) == sessionsBefore
		switch {
		case isEmpty && i > 0:
			// A crash left the file before its first record.
			t.parts = t.parts[:len(t.parts)-1]
		case !isEmpty && j.chained:
			if err := j.follow(i, t.sessions[sessionsBefore], t.Hash()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (j *joiner) read(t *Tape, path string) error {
	file, size, err := t.files.add(path)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrForeign, err)
	}
	p := &part{reader: reader{name: path, file: file}}
	t.parts = append(t.parts, p)

	end, isCut := j.ends[path]
	if !isCut {
		end = size
	}
	damage := t.scan(end)

	if !isCut {
		if offset, lost := t.lostFrom(end, damage); lost {
			j.ends[path] = offset
			return errStartAgain
		}
	}
	p.torn = size - p.end
	return damage
}

// follow checks the place in the chain of file i, which has the given first session and hash.
func (j *joiner) follow(i int, first *Session, hash string) error {
	if first.Replaces != "" && i > 0 {
		j.paths = j.paths[i:]
		return errStartAgain
	}
	if j.previous != "" && first.Previous != j.previous {
		return fmt.Errorf("%w: %s does not follow the tape before it: one is missing, cut short or from another recording", ErrDamaged, j.paths[i])
	}
	j.previous = cmp.Or(first.Replaces, hash)
	return nil
}

// Beginning returns how the first session in a file began, or nil if that is cut off. It reads no more than that.
func Beginning(path string, open Opener) (*Begin, error) {
	file, size, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	r := &reader{name: path, file: file}
	first, err := r.entry(1, 0, [sha256.Size]byte{})
	switch {
	case errors.Is(err, errTorn):
		return nil, nil
	case err != nil:
		return nil, err
	case first.header.size() > size:
		return nil, nil
	}
	return first.Begin, nil
}
