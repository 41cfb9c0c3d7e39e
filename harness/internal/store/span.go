package store

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer"
	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/reports"
)

// RowsStage is the stage that builds a span's rows. The others are rounds of the search for children.
const RowsStage = "rows"

// Entry is what an index says of a span.
type Entry struct {
	// Record is the name of the span's record.
	Record string `json:"record"`
	From   uint64 `json:"from_block"`
	To     uint64 `json:"to_block"`
	// Proven says that the span was built with evidence.
	Proven bool `json:"proven,omitempty"`
	// Tape is nil for a span that was replayed.
	Tape *Object `json:"tape,omitempty"`
}

// Span is the record of one finished piece of work: a span's rows, or the search of it for children.
// It is written after the objects that it names.
type Span struct {
	Entry
	// Manifest lists the span as a dataset of its own. It is nil for a search.
	Manifest *segment.Manifest `json:"manifest,omitempty"`
	Files    []Object          `json:"files,omitempty"`
	// Children are those that it found, and Given is the fingerprint of those that it was told of.
	Children indexer.Lineage `json:"children,omitempty"`
	Given    string          `json:"given,omitempty"`
	// Unresolved names the documents that its rows wait for.
	Unresolved string `json:"unresolved,omitempty"`
	// Findings and Checks are an audit's.
	Findings *indexer.Findings `json:"findings,omitempty"`
	Checks   []reports.Check   `json:"checks,omitempty"`
}

func (span *Span) objects() []Object {
	if span.Tape == nil {
		return span.Files
	}
	return append(slices.Clip(span.Files), *span.Tape)
}

// Key is the same for spans that can stand in for each other.
func Key(n *nest.Nest, origin string) string {
	return fmt.Sprintf("%s-format%d-decoding%d-chain%d-%.32s", origin, segment.Format, n.Decoding(), n.ChainID, n.Identity())
}

// RecordName is where the record of one stage of some blocks is.
func RecordName(key, stage string, from, to uint64) string {
	return path.Join(spansFolder, key, fmt.Sprintf("%010d-%010d-%s.json.gz", from, to, stage))
}

// PutSpan writes a record.
func (s *Store) PutSpan(ctx context.Context, span *Span) error {
	return s.putJSON(ctx, span.Record, span)
}

// Span reads a record.
func (s *Store) Span(ctx context.Context, name string) (*Span, error) {
	span := &Span{}
	if err := s.getJSON(ctx, name, span); err != nil {
		return nil, err
	}
	if span.Record != name {
		return nil, fmt.Errorf("%s/%s %w: it is another span's record", s, name, ErrDamaged)
	}
	return span, nil
}

// IntactSpan returns a record, or nil if it or any of its objects is missing or damaged.
func (s *Store) IntactSpan(ctx context.Context, name string) (*Span, error) {
	span, err := s.Span(ctx, name)
	if err == nil {
		objects := span.objects()
		err = Each(ctx, len(objects), func(ctx context.Context, i int) error { return s.check(ctx, objects[i]) })
	}

	if IsLost(err) {
		return nil, nil
	}
	return span, err
}

// ShorterSpan returns the longest record of rows that starts where an entry does
// and ends before it. It returns nil if there is none, or if that one is not intact.
func (s *Store) ShorterSpan(ctx context.Context, e Entry) (*Span, error) {
	longest := ""
	for info, err := range s.listStarting(ctx, path.Dir(e.Record), fmt.Sprintf("%010d-", e.From)) {
		if err != nil {
			return nil, err
		}

		// Names of one length sort as their last blocks do.
		isShorter := len(info.Key) == len(e.Record) && info.Key < e.Record
		if isShorter && strings.HasSuffix(info.Key, "-"+RowsStage+".json.gz") {
			longest = max(longest, info.Key)
		}
	}

	if longest == "" {
		return nil, nil
	}
	return s.IntactSpan(ctx, longest)
}
