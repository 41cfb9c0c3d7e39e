package tapes

// A tape has no index of its own, so opening one means reading every head. For a long
// tape the result is worth saving. A saved index is no stored format: it is this
// program's memory, which only the very same program maps in again.
//
// The file holds the index's arrays, then a savedTape as JSON, then a trailer.

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

const (
	// longTape is the number of records from which opening takes about half a second.
	longTape = 50_000
	// maxSaved is how many saved indexes a folder keeps.
	maxSaved = 4
	// The trailer holds the size of the JSON, and a CRC-32 of all that comes before it.
	trailerSize = 4 + 4
)

// OpenIndexed is [Open] that saves the index of a long, finished tape in a folder, which must be
// the user's own. Until the tape or the program changes, later calls take hardly any time or memory.
// They check each record only when it is read.
func OpenIndexed(path, folder string) (*Tape, error) {
	name, err := savedName(expandFolder(path))
	if err != nil {
		return Open(path)
	}
	saved := filepath.Join(folder, name)

	t, err := loadIndex(path, saved)
	if err == nil {
		return t, nil
	}

	t, err = Open(path)
	if err == nil && t.Len() >= longTape && t.Finished() {
		_ = t.saveIndex(saved) // Without it, the next opening is only slower.
	}
	return t, err
}

// savedName changes whenever one of a tape's files does, or the running program.
func savedName(paths []string) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", err
	}

	hash := sha256.New()
	for _, path := range append(paths, program) {
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(hash, path, info.Size(), info.ModTime().UnixNano())
	}
	return fmt.Sprintf("%x.index", hash.Sum(nil)), nil
}

// savedTape is what a saved index holds beside its arrays.
type savedTape struct {
	Lengths  []int
	Head     uint64
	Parts    []savedPart
	Sessions []savedSession
}

type savedPart struct {
	Path      string
	Chain     [sha256.Size]byte
	End, Torn int64
}

type savedSession struct {
	Session     *Session
	First, Last int
}

// array is one of the slices that make up an index.
type array interface {
	memory() []byte
	length() int
	// lieIn makes it the first elements of some memory, and returns the rest of that.
	lieIn(memory []byte, length int) []byte
}

type arrayOf[T any] struct{ slice *[]T }

func (a arrayOf[T]) memory() []byte { return memoryOf(unsafe.SliceData(*a.slice), len(*a.slice)) }

func (a arrayOf[T]) length() int { return len(*a.slice) }

func (a arrayOf[T]) lieIn(memory []byte, length int) []byte {
	if length > 0 {
		*a.slice = unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), length)
	}
	return memory[len(a.memory()):]
}

func (t *Tape) arrays() []array {
	x := &t.index
	return []array{
		arrayOf[located]{&t.records},
		arrayOf[interval]{&x.logs.list},
		arrayOf[interval]{&x.pinned.list},
		arrayOf[interval]{&x.flatTraces.list},
		arrayOf[tableEntry[packedKey, keyedAnswer]]{&x.keyed.saved},
		arrayOf[tableEntry[blockHash, seenBlock]]{&x.forks.blocks.saved},
		arrayOf[tableEntry[uint64, blockHash]]{&x.forks.canonical.saved},
	}
}

func (t *Tape) saveIndex(path string) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(folder, "")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())

	// It needs no sync, since its CRC shows what a power loss has done.
	err = t.writeIndex(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return keepNewest(folder)
}

func (t *Tape) writeIndex(file io.Writer) error {
	t.index.keyed.pack()
	t.index.forks.blocks.pack()
	t.index.forks.canonical.pack()

	saved := savedTape{Head: t.index.head}
	for _, p := range t.parts {
		saved.Parts = append(saved.Parts, savedPart{Path: p.name, Chain: p.chain, End: p.end, Torn: p.torn})
	}
	for _, s := range t.sessions {
		saved.Sessions = append(saved.Sessions, savedSession{Session: s, First: s.first, Last: s.last})
	}

	var pieces [][]byte
	for _, a := range t.arrays() {
		saved.Lengths = append(saved.Lengths, a.length())
		pieces = append(pieces, a.memory())
	}
	text, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	pieces = append(pieces, binary.LittleEndian.AppendUint32(text, uint32(len(text))))

	crc := crc32.NewIEEE()
	for _, piece := range pieces {
		if _, err := io.MultiWriter(file, crc).Write(piece); err != nil {
			return err
		}
	}
	return binary.Write(file, binary.LittleEndian, crc.Sum32())
}

func keepNewest(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}

	written := func(entry os.DirEntry) time.Time {
		info, err := entry.Info()
		if err != nil {
			return time.Time{}
		}
		return info.ModTime()
	}
	slices.SortFunc(entries, func(a, b os.DirEntry) int { return written(b).Compare(written(a)) })

	for _, entry := range entries[min(maxSaved, len(entries)):] {
		err = errors.Join(err, os.Remove(filepath.Join(folder, entry.Name())))
	}
	return err
}

// loadIndex opens a tape by its saved index.
func loadIndex(name, path string) (*Tape, error) {
	memory, err := mapChecked(path)
	if err != nil {
		return nil, err
	}
	t := &Tape{name: name, files: filePool{opener: openFile}}
	// Requests may still be under way when a tape is closed, so its memory stays for as long as it does.
	runtime.AddCleanup(t, func(m mmap.MMap) { _ = m.Unmap() }, memory)

	end := len(memory) - trailerSize
	start := end - int(binary.LittleEndian.Uint32(memory[end:]))
	var saved savedTape
	if err := json.Unmarshal(memory[start:end], &saved); err != nil {
		return nil, err
	}
	t.restore(saved, memory)

	// The last record's hash stands for the whole tape, so this shows that it is the same one.
	if _, err := t.Entry(t.Len()); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (t *Tape) restore(saved savedTape, memory []byte) {
	for i, a := range t.arrays() {
		memory = a.lieIn(memory, saved.Lengths[i])
	}
	x := &t.index
	x.head = saved.Head
	for _, s := range []*intervals{&x.logs, &x.pinned, &x.flatTraces} {
		s.sorted = len(s.list)
	}

	for _, p := range saved.Parts {
		file := &pooledFile{pool: &t.files, path: p.Path}
		t.parts = append(t.parts, &part{reader: reader{name: p.Path, file: file}, chain: p.Chain, end: p.End, torn: p.Torn})
	}
	for _, s := range saved.Sessions {
		s.Session.tape = t
		s.Session.first = s.First
		s.Session.last = s.Last
		t.sessions = append(t.sessions, s.Session)
	}
}

// mapChecked maps a saved index into memory, if its CRC is right.
func mapChecked(path string) (mmap.MMap, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	// Reading the file, unlike reading the mapping, does not count as the process's memory.
	crc := crc32.NewIEEE()
	if _, err := io.Copy(crc, file); err != nil {
		return nil, err
	}
	// Any bytes that end in their own CRC-32 have this one.
	const residue = 0x2144df1c
	if crc.Sum32() != residue {
		return nil, errors.New("the saved index is damaged")
	}
	return mmap.Map(file, mmap.COPY, 0)
}
