package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
)

// This file holds the store's own documents: inputs, indexes and records. They
// are JSON compressed with gzip, whose checksum also finds any damage.

// maxDocument bounds a manifest, an index or a record.
const maxDocument = 1 << 30

func pack(value any) ([]byte, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	err := json.NewEncoder(w).Encode(value)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func unpack(packed io.Reader, into any) error {
	r, err := gzip.NewReader(packed)
	if err != nil {
		return err
	}

	// The checksum is looked at only at the end, which a JSON decoder would not read to.
	text, err := io.ReadAll(io.LimitReader(r, maxDocument))
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

func (s *Store) decode(name string, packed io.Reader, into any) error {
	if err := unpack(packed, into); err != nil {
		return fmt.Errorf("%s/%s %w: %w", s, name, ErrDamaged, err)
	}
	return nil
}

func (s *Store) putJSON(ctx context.Context, name string, value any) error {
	packed, err := pack(value)
	if err != nil {
		return err
	}
	return s.putAndProbe(ctx, name, packed)
}

func (s *Store) getJSON(ctx context.Context, name string, into any) error {
	var packed bytes.Buffer
	if _, err := s.get(ctx, name, &packed, maxDocument); err != nil {
		return err
	}
	return s.decode(name, &packed, into)
}

// PutInput stores, under its hash, something that a job needs but that is too large for a workflow's history.
// It is a job's first write, so a server that ignores conditions is refused before any work is done.
func (s *Store) PutInput(ctx context.Context, value any) (Object, error) {
	packed, err := pack(value)
	if err != nil {
		return Object{}, err
	}

	hash := fmt.Sprintf("%x", sha256.Sum256(packed))
	o := Object{Name: path.Join(inputsFolder, hash+".json.gz"), Hash: hash, Bytes: int64(len(packed))}
	return o, s.putAndProbe(ctx, o.Name, packed)
}

// Input reads what PutInput stored.
func (s *Store) Input(ctx context.Context, o Object, into any) error {
	var packed bytes.Buffer
	if err := s.Copy(ctx, o, &packed); err != nil {
		return err
	}
	return s.decode(o.Name, &packed, into)
}
