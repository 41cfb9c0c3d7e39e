package store

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/mynah-indexer/mynah/indexer/ingest"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
)

const (
	spansFolder   = "spans"
	tapesFolder   = "tapes"
	inputsFolder  = "inputs"
	indexesFolder = "indexes"
	leasesFolder  = "jobs"
	// AuditsFolder holds a store of its own for each audit that is under way.
	AuditsFolder = "audits"
)

// Entry is what an index says of a span.
type Entry struct {
	Record string `json:"record"`
	From   uint64 `json:"from_block"`
	To     uint64 `json:"to_block"`
	// Proven says that it was built with evidence. A replayed span has no tape.
	Proven bool    `json:"proven,omitempty"`
	Tape   *Object `json:"tape,omitempty"`
}

// Span is the record of one finished piece of work: a span's rows, or the search of it for children.
// It is written after the objects that it names.
type Span struct {
	Entry
	// Manifest lists the span as a dataset of its own. It is nil for a search.
	Manifest *segment.Manifest `json:"manifest,omitempty"`
	Files    []Object          `json:"files,omitempty"`
	Children ingest.Lineage    `json:"children,omitempty"`
	// Given is the fingerprint of the children that it was told of.
	Given string `json:"given,omitempty"`
	// Unresolved names the documents that its rows wait for.
	Unresolved string           `json:"unresolved,omitempty"`
	Findings   *ingest.Findings `json:"findings,omitempty"`
	Checks     []reports.Check  `json:"checks,omitempty"`
}

// Key is the same for spans that can stand in for each other.
func Key(n *nest.Nest, origin string) string {
	return fmt.Sprintf("%s-format%d-decoding%d-chain%d-%.32s", origin, segment.Format, n.Decoding(), n.ChainID, n.Identity())
}

// RecordName is where the record of some blocks is. The stage is "rows", or a round of the search.
func RecordName(key, stage string, from, to uint64) string {
	return path.Join(spansFolder, key, fmt.Sprintf("%010d-%010d-%s.json.gz", from, to, stage))
}

// Span reads a record.
func (s *Store) Span(ctx context.Context, name string) (span *Span, err error) {
	span = &Span{}
	if err = s.getJSON(ctx, name, span); err == nil && span.Record != name {
		err = fmt.Errorf("%s/%s %w: it is another span's record", s, name, ErrDamaged)
	}
	return span, err
}

// IntactSpan returns a record, or nil if it or any of its objects is missing or damaged.
func (s *Store) IntactSpan(ctx context.Context, name string) (*Span, error) {
	span, err := s.Span(ctx, name)
	if objects := span.objects(); err == nil {
		err = Each(ctx, len(objects), func(ctx context.Context, i int) error { return s.check(ctx, objects[i]) })
	}
	if IsLost(err) {
		return nil, nil
	}
	return span, err
}

// ShorterSpan returns the longest intact record of rows that starts where an entry does and ends before it, or nil.
func (s *Store) ShorterSpan(ctx context.Context, e Entry) (*Span, error) {
	longest := ""
	for info, err := range s.listStarting(ctx, path.Dir(e.Record), fmt.Sprintf("%010d-", e.From)) {
		if err != nil {
			return nil, err
		} else if strings.HasSuffix(info.Key, "-rows.json.gz") && len(info.Key) == len(e.Record) && info.Key < e.Record {
			longest = max(longest, info.Key)
		}
	}
	if longest == "" {
		return nil, nil
	}
	return s.IntactSpan(ctx, longest)
}

func (span *Span) objects() []Object {
	if span.Tape == nil {
		return span.Files
	}
	return append(slices.Clip(span.Files), *span.Tape)
}

// PutSpan writes a record.
func (s *Store) PutSpan(ctx context.Context, span *Span) error {
	return s.putJSON(ctx, span.Record, span)
}

func objectsOf(m *segment.Manifest) (all []Object) {
	for _, table := range slices.Sorted(maps.Keys(m.Tables)) {
		for _, file := range m.Tables[table] {
			all = append(all, objectOf(file))
		}
	}
	return all
}

func objectOf(file segment.Segment) Object {
	return Object{Name: path.Join(segment.Folder, file.File), Hash: file.Hash, Bytes: file.Bytes}
}

// Sender uploads the files of a dataset that is being built, each once.
type Sender struct {
	Store *Store
	Dir   string
	sent  map[string]Object
}

// Send uploads what has been committed since the last call, and returns the dataset's manifest and files.
func (s *Sender) Send(ctx context.Context) (*segment.Manifest, []Object, error) {
	m, err := segment.ReadManifest(vfs.Default, s.Dir)
	if err != nil {
		return nil, nil, err
	}
	files := objectsOf(m)
	err = Each(ctx, len(files), func(ctx context.Context, i int) (err error) {
		if sent, known := s.sent[files[i].Name]; known {
			files[i] = sent
		} else {
			files[i], err = s.Store.upload(ctx, files[i], filepath.Join(s.Dir, files[i].Name))
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	s.sent = map[string]Object{}
	for _, file := range files {
		s.sent[file.Name] = file
	}
	return m, files, nil
}

// Checkout makes an empty folder a dataset with a manifest's files.
func (s *Store) Checkout(ctx context.Context, m *segment.Manifest, dir string) error {
	files := objectsOf(m)
	if err := Each(ctx, len(files), func(ctx context.Context, i int) error {
		if !filepath.IsLocal(files[i].Name) {
			return fmt.Errorf("%s %w: it lists the file %q", s, ErrDamaged, files[i].Name)
		}
		return s.Download(ctx, files[i], filepath.Join(dir, files[i].Name))
	}); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(dir, segment.Folder), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, manifestName), m.Encode(), 0o644)
}
