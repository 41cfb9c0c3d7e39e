// Package prompt reads SQL statements from a person at a terminal, with history and completion.
//
// The terminal stays in raw mode while a statement runs. Ctrl-C therefore arrives
// as a byte and not as a signal, and stops only that statement.
package prompt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/mynah-indexer/mynah/indexer/query"
)

const (
	firstPrompt = "mynah> "
	nextPrompt  = "  ...> "
)

// ErrCancelled is the cause of a statement's context when the person has pressed Ctrl-C.
var ErrCancelled = errors.New("cancelled")

// Prompt is one conversation.
type Prompt struct {
	// Answer runs a statement and writes its rows or its error.
	Answer func(ctx context.Context, statement string, out io.Writer)
	// Names holds the tables and columns that Tab completes.
	Names []string
	// HistoryFile, if set, keeps the statements for later conversations.
	HistoryFile string
	// Size, if set, returns the terminal's size.
	Size func() (width, height int, err error)
}

// Run reads statements until the input ends, or the person types exit or Ctrl-D. The terminal must be in raw mode.
func (p *Prompt) Run(ctx context.Context, in io.Reader, out io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	keys := newKeyboard(ctx, in)
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, out}, firstPrompt)

	past := loadHistory(p.HistoryFile)
	terminal.History = past
	terminal.AutoCompleteCallback = newCompleter(p.Names, terminal).complete
	fmt.Fprintln(terminal, "End a statement with ; and leave with Ctrl-D. Tab completes names, and SHOW TABLES; lists the tables.")

	for {
		statement, err := p.readStatement(terminal, keys)
		if errors.Is(err, io.EOF) {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}

		past.remember(statement)
		keys.cancellable(ctx, func(ctx context.Context) { p.Answer(ctx, statement, terminal) })
	}
}

// readStatement reads lines until one ends a statement.
func (p *Prompt) readStatement(terminal *term.Terminal, keys *keyboard) (string, error) {
	var lines []string
	for {
		p.prepare(terminal, len(lines) == 0)
		line, err := terminal.ReadLine()
		if err != nil && !errors.Is(err, term.ErrPasteIndicator) {
			return "", err
		}

		word := strings.ToLower(strings.Trim(line, " ;"))
		switch {
		case keys.takeInterrupt():
			lines = nil
		case len(lines) == 0 && word == "":
		case len(lines) == 0 && slices.Contains([]string{"exit", "quit", ".exit", ".quit", `\q`}, word):
			return "", io.EOF
		default:
			lines = append(lines, line)
		}

		if statement := strings.Join(lines, "\n"); query.EndsStatement(statement) {
			return statement, nil
		}
	}
}

func (p *Prompt) prepare(terminal *term.Terminal, isFirstLine bool) {
	terminal.SetPrompt(nextPrompt)
	if isFirstLine {
		terminal.SetPrompt(firstPrompt)
	}

	if p.Size == nil {
		return
	}
	if width, height, err := p.Size(); err == nil && width > 0 {
		_ = terminal.SetSize(width, height) // a failure to write shows when the line is read
	}
}
