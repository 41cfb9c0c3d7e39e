package query

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/mynah-indexer/mynah/indexer/query/duck"
	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
	"github.com/mynah-indexer/mynah/indexer/segment"
	"github.com/mynah-indexer/mynah/indexer/snapshot"
)

var (
	// ErrStatement means that a statement is wrong, or is one that may not run.
	ErrStatement = errors.New("cannot run the statement")
	// ErrLimit means that a statement went past one of its limits. The error is a *LimitError.
	ErrLimit = errors.New("the statement went past a limit")
)

// Limit names one of the fields of Limits.
type Limit int

// The limits that a statement can go past.
const (
	TimeLimit Limit = iota
	MemoryLimit
	// RowLimit is also passed by a result that takes over half of the memory.
	RowLimit
)

// LimitError says which limit a statement went past.
type LimitError struct {
	Limit  Limit
	Limits Limits
}

func (e *LimitError) Error() string {
	switch e.Limit {
	case TimeLimit:
		return fmt.Sprintf("%v: it ran for %s", ErrLimit, e.Limits.Time)
	case MemoryLimit:
		return fmt.Sprintf("%v: it may use %s of memory", ErrLimit, humanize.IBytes(e.Limits.Memory))
	}
	return fmt.Sprintf("%v: its result has over %d rows or %s", ErrLimit, e.Limits.Rows, humanize.IBytes(e.Limits.Memory/2))
}

func (e *LimitError) Unwrap() error { return ErrLimit }

// refusal is an ErrStatement with its cause.
type refusal struct{ cause error }

func (r *refusal) Error() string   { return fmt.Sprintf("%v: %v", ErrStatement, r.cause) }
func (r *refusal) Unwrap() []error { return []error{ErrStatement, r.cause} }

func refuse(format string, args ...any) error { return &refusal{cause: fmt.Errorf(format, args...)} }

// mistake is an error in the text that is being compiled. Whoever knows where that text is from adds the file and line.
type mistake = rewrite.Error

// noPosition is the position of a mistake that belongs to no one place.
const noPosition = -1

func mistakef(position int, format string, args ...any) error {
	return &mistake{Position: position, Message: fmt.Sprintf(format, args...)}
}

// lineAt returns the number of the line that holds an offset of a text, from 1.
func lineAt(text string, position int) int {
	return 1 + strings.Count(text[:min(max(position, 0), len(text))], "\n")
}

// leavesSessionIntact reports whether an error is known to leave DuckDB as it was.
func leavesSessionIntact(err error) bool {
	harmless := []error{ErrStatement, segment.ErrDamaged, snapshot.ErrNoCopy, snapshot.ErrFaulted, snapshot.ErrUnavailable}
	return slices.ContainsFunc(harmless, func(target error) bool { return errors.Is(err, target) })
}

var overflowMessage = regexp.MustCompile(`\[overflow in (.*?)\]`)

// explain turns what DuckDB reports while it runs a statement into this package's errors.
func explain(err error, limits Limits) error {
	switch {
	case errors.Is(err, duck.ErrTooLarge):
		return &LimitError{Limit: RowLimit, Limits: limits}
	case errors.Is(err, duck.ErrOutOfMemory):
		return &LimitError{Limit: MemoryLimit, Limits: limits}
	}

	message, isFromDuckDB := errors.AsType[duck.Error](err)
	if !isFromDuckDB {
		return err
	}
	if parts := overflowMessage.FindStringSubmatch(string(message)); parts != nil {
		return refuse("%[1]s_dec has a row that overflows it, which would be skipped; use %[1]s or %[1]s_big, or leave such rows out with WHERE NOT %[1]s_overflow", parts[1])
	}
	return refuse("%s", withoutExcerpt(message))
}

// withoutExcerpt drops DuckDB's quotation of the statement, which is not the text that the user wrote.
func withoutExcerpt(message duck.Error) string {
	text, _, _ := strings.Cut(string(message), "\nLINE ")
	return strings.TrimSpace(text)
}
