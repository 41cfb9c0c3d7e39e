package tapes

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// File is where a Recorder writes. *os.File is one.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

var (
	// ErrLocked means that another process is recording to the tape.
	ErrLocked = errors.New("is being recorded by another process")
	// ErrWrite means that a tape could not be written, after which its recorder writes no more.
	ErrWrite = errors.New("writing the tape")
)

// Recorder appends one session to a tape. It is safe for concurrent use.
type Recorder struct {
	// Secrets is masked in all that is written. It learns from every request.
	Secrets *Secrets

	file    File
	tape    *Tape
	started time.Time
	lastID  atomic.Uint64
	// ownSession says that the session is the indexer's, which puts no key into
	// a request's body and rejects every answer that it does not believe.
	ownSession bool

	mu     sync.Mutex
	end    int64
	chain  [sha256.Size]byte
	inputs [][2]uint64
	err    error
}

// Append opens the tape at path for recording, creating it if need be.
func Append(path string) (*Recorder, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close() // Nothing was written.
		return nil, fmt.Errorf("%s %w; wait for it to end, or name another tape", path, ErrLocked)
	}

	locked := lockedFile{file}
	r, err := appendLocked(path, locked)
	if err != nil {
		return nil, errors.Join(err, locked.Close())
	}
	return r, nil
}

// lockedFile gives up its lock before it closes. Closing alone would leave the
// lock with any child process that has been forked but has not yet started its program.
type lockedFile struct{ *os.File }

func (f lockedFile) Close() error {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN) // If this fails, closing still ends the lock.
	return f.File.Close()
}

func appendLocked(path string, file lockedFile) (*Recorder, error) {
	// A new file's name is durable only once its folder has been synced.
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
		return nil, err
	}

	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return AppendTo(path, file, info.Size())
}

// AppendTo is Append for a file of the given size that is already open.
func AppendTo(name string, file File, size int64) (*Recorder, error) {
	tape, err := Read(name, file, size)
	if err != nil {
		return nil, err
	}
	return &Recorder{Secrets: &Secrets{}, file: file, tape: tape, end: tape.last().end, chain: tape.last().chain}, nil
}

// Tape is what the tape held when it was opened, or at the last Refresh.
func (r *Recorder) Tape() *Tape { return r.tape }

// Refresh makes all that has been recorded readable through Tape.
func (r *Recorder) Refresh() error { return r.tape.Refresh(r.Size()) }

// Begin starts the session, after dropping a record that a crash cut off.
func (r *Recorder) Begin(begin Begin, files map[string]string) error {
	for _, s := range r.tape.sessions {
		if s.ChainID != 0 && begin.ChainID != 0 && s.ChainID != begin.ChainID && s.Range != nil {
			return fmt.Errorf("%s is %w here: it holds chain %d, not chain %d; name another tape", r.tape.name, ErrForeign, s.ChainID, begin.ChainID)
		}
	}

	if r.tape.last().torn > 0 {
		if err := r.file.Truncate(r.end); err != nil {
			return err
		}
	}
	// With this sync, a beginning shows that all before it is durable.
	if r.end > 0 {
		if err := r.sync(); err != nil {
			return err
		}
	}

	r.started = time.Now()
	r.ownSession = begin.isIndexers()
	begin.Time = r.started.UTC()
	begin.Settings = r.Secrets.maskCertain(begin.Settings)
	return r.write(Record{Begin: &begin}, nil, r.encodeFiles(files))
}

func (r *Recorder) encodeFiles(files map[string]string) []byte {
	if files == nil {
		return nil
	}
	masked := make(map[string]string, len(files))
	for name, text := range files {
		masked[name] = r.Secrets.maskFile(text)
	}
	return must(json.Marshal(masked))
}

// SetRange notes the blocks that the tape will cover if the session succeeds.
// An error is kept, and returned by whatever is written next.
func (r *Recorder) SetRange(from, to uint64) {
	_ = r.write(Record{Range: &Range{From: from, To: to}}, nil, nil)
}

// Input notes the next input that the client took, for exact replay.
func (r *Recorder) Input(id uint64, at time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inputs = append(r.inputs, [2]uint64{id, uint64(at)})
}

// Sync makes all that is recorded durable, and notes that the client may now
// commit the blocks below next.
func (r *Recorder) Sync(next uint64) error {
	if err := r.write(Record{Checkpoint: &next}, nil, nil); err != nil {
		return err
	}
	return r.sync()
}

// End closes the session.
func (r *Recorder) End(end End) error {
	// With this sync, an end shows that all before it is durable.
	if err := r.sync(); err != nil {
		return err
	}

	end.Error = r.Secrets.maskString(end.Error)
	if err := r.write(Record{End: &end}, nil, nil); err != nil {
		return err
	}
	return r.sync()
}

// sync keeps a failure, because a later sync may succeed without the lost bytes.
func (r *Recorder) sync() error {
	err := r.writeError(r.file.Sync())

	r.mu.Lock()
	defer r.mu.Unlock()
	r.err = cmp.Or(r.err, err)
	return r.err
}

// Err is why the recorder has stopped writing, if it has.
func (r *Recorder) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Size is the length of the tape so far.
func (r *Recorder) Size() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.end
}

// Close closes the file. Without End, the tape stays unfinished.
func (r *Recorder) Close() error { return r.file.Close() }

func (r *Recorder) writeError(err error) error {
	if err == nil {
		return nil
	}
	return permanent{fmt.Errorf("%w %s: %w", ErrWrite, r.tape.name, err)}
}

// write appends a record. After a failure it writes nothing more, so that the
// tape has no hole and stays valid up to its last whole record.
func (r *Recorder) write(record Record, request, body []byte) error {
	// The body is compressed before the lock is taken, so that exchanges can do that side by side.
	bodyFrame, bodyLen := compress(spareFrames.Get(len(body)/6), body)
	defer spareFrames.Put(bodyFrame)
	header := frameHeader{
		Magic:    magic,
		Format:   Format,
		BodySize: uint32(len(bodyFrame)),
		BodyLen:  bodyLen,
		BodyHash: sha256.Sum256(bodyFrame),
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return r.err
	}

	record.Inputs = r.inputs
	r.inputs = nil
	head := must(json.Marshal(record))
	if len(request) > 0 {
		head = append(head, '\n')
		head = append(head, request...)
	}

	if len(head) > MaxHead || len(body) > MaxBody {
		r.err = r.writeError(fmt.Errorf("a record is past the limit of %d MiB for its head and request, or %d MiB for its body", MaxHead>>20, MaxBody>>20))
		return r.err
	}
	r.err = r.writeError(r.appendFrames(header, head, bodyFrame))
	return r.err
}

// appendFrames completes a record's header and writes the record. It needs the lock.
func (r *Recorder) appendFrames(header frameHeader, head, bodyFrame []byte) error {
	headFrame, headLen := compress(nil, head)
	header.HeadLen = headLen
	header.HeadSize = uint32(len(headFrame))
	header.Chain = link(r.chain, header.bytes(), headFrame)
	header.CRC = checksum(header.bytes())

	if _, err := r.file.WriteAt(append(header.bytes(), headFrame...), r.end); err != nil {
		return err
	}
	if len(bodyFrame) > 0 {
		if _, err := r.file.WriteAt(bodyFrame, r.end+header.bodyOffset()); err != nil {
			return err
		}
	}

	r.end += header.size()
	r.chain = header.Chain
	return nil
}
