package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

const (
	// maxInMemory is the largest answer that waits for its client in memory. Each connection may have one.
	maxInMemory = 64 << 10
	// maxSpooled is the most bytes of larger answers that wait on disk.
	maxSpooled = 2 << 30
)

// object is a JSON object.
type object = map[string]any

// reply makes an answer in a slot, and sends it after giving the slot up.
func (s *Server) reply(w http.ResponseWriter, r *http.Request, pool *slots, makeAnswer func() (any, error)) error {
	var body io.ReadCloser
	err := pool.with(r.Context(), func() error {
		answer, err := makeAnswer()
		if err != nil {
			return err
		}
		body, err = s.park(answer)
		return err
	})
	if err != nil {
		return err
	}
	defer body.Close()

	startTransfer(w)
	_, _ = io.Copy(w, body) // A client that has gone needs no error.
	return nil
}

// replyFromSnapshot sends what makeAnswer makes of a snapshot, with that snapshot's provenance.
func (s *Server) replyFromSnapshot(w http.ResponseWriter, r *http.Request, makeAnswer func(*snapshot.Snapshot) (object, error)) error {
	return s.reply(w, r, s.reads, func() (any, error) {
		var answer object
		err := s.source.With(r.Context(), func(snap *snapshot.Snapshot) (err error) {
			answer, err = makeAnswer(snap)
			if err == nil {
				answer["provenance"] = snap.Provenance()
			}
			return err
		})
		return answer, err
	})
}

// park encodes an answer, and puts it where it takes little memory however slowly its client reads.
func (s *Server) park(answer any) (io.ReadCloser, error) {
	text, err := jsonLine(answer)
	if err != nil {
		return nil, err
	}
	if len(text) <= maxInMemory {
		return io.NopCloser(bytes.NewReader(text)), nil
	}

	size := min(int64(len(text)), maxSpooled)
	if !s.spool.TryAcquire(size) {
		return nil, errOverloaded
	}
	file, err := temporaryFile(text)
	if err != nil {
		s.spool.Release(size)
		return nil, err
	}
	return &spooled{file: file, release: func() { s.spool.Release(size) }}, nil
}

// temporaryFile returns an open file with the given text. It has no name, so not even a crash leaves it behind.
func temporaryFile(text []byte) (*os.File, error) {
	file, err := os.CreateTemp("", "mynah-answer-")
	if err != nil {
		return nil, err
	}

	err = os.Remove(file.Name())
	if err == nil {
		_, err = file.WriteAt(text, 0)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// spooled is an answer that waits on disk.
type spooled struct {
	file    *os.File
	release func()
}

func (s *spooled) Read(p []byte) (int, error) { return s.file.Read(p) }

func (s *spooled) Close() error {
	s.release()
	return s.file.Close()
}

func jsonLine(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	return append(text, '\n'), err
}

// writeJSON sends a short answer. It fails only if nothing was sent.
func writeJSON(w http.ResponseWriter, status int, value any) error {
	text, err := jsonLine(value)
	if err != nil {
		return err
	}

	startTransfer(w)
	w.WriteHeader(status)
	_, _ = w.Write(text) // A client that has gone needs no error.
	return nil
}

// startTransfer bounds how long the client may take to read what is written next.
func startTransfer(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout)) // Not every writer has deadlines.
}
