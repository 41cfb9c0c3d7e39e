package tapes

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
)

// Opened is a file opened for reading. *os.File is one.
type Opened interface {
	io.ReaderAt
	io.Closer
}

// Opener opens a file and tells its size. A tape of many files may open one more than once.
type Opener func(path string) (file Opened, size int64, err error)

func openFile(path string) (Opened, int64, error) {
	// Opening a pipe would wait for a writer, so the kind of file is checked first.
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, &fs.PathError{Op: "open", Path: path, Err: errors.New("not a file")}
	}

	file, err := os.Open(path)
	return file, info.Size(), err
}

// maxOpenFiles keeps a folder of thousands of tapes within the usual limit of a process.
const maxOpenFiles = 64

// filePool keeps the most recently opened of a tape's files open, and opens the
// others again when they are read. A file that has been replaced in the meantime
// fails the checks of its records.
type filePool struct {
	opener Opener

	mu sync.Mutex
	// open is in the order of opening.
	open   []*pooledFile
	closed bool
}

type pooledFile struct {
	pool *filePool
	path string
	// file is nil while it is closed.
	file    Opened
	readers int
}

// add opens a file for the first time.
func (p *filePool) add(path string) (file *pooledFile, size int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	file = &pooledFile{pool: p, path: path}
	size, err = p.reopen(file)
	return file, size, err
}

// reopen needs the lock.
func (p *filePool) reopen(f *pooledFile) (size int64, err error) {
	if p.closed {
		return 0, fs.ErrClosed
	}

	idle := slices.IndexFunc(p.open, func(other *pooledFile) bool { return other.readers == 0 })
	if len(p.open) >= maxOpenFiles && idle >= 0 {
		_ = p.open[idle].file.Close() // It was only read.
		p.open[idle].file = nil
		p.open = slices.Delete(p.open, idle, idle+1)
	}

	file, size, err := p.opener(f.path)
	if err != nil {
		return 0, err
	}
	f.file = file
	p.open = append(p.open, f)
	return size, nil
}

func (p *filePool) close() error {
	p.mu.Lock()
	defer p.mu.Unlock()

	var err error
	for _, f := range p.open {
		err = errors.Join(err, f.file.Close())
	}
	p.open = nil
	p.closed = true
	return err
}

func (f *pooledFile) ReadAt(dst []byte, offset int64) (int, error) {
	file, err := f.acquire()
	if err != nil {
		return 0, err
	}
	defer f.release()
	return file.ReadAt(dst, offset)
}

func (f *pooledFile) acquire() (Opened, error) {
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()

	if f.file == nil {
		if _, err := f.pool.reopen(f); err != nil {
			return nil, err
		}
	}
	f.readers++
	return f.file, nil
}

func (f *pooledFile) release() {
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	f.readers--
}
