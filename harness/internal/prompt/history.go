package prompt

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query"
)

// maxHistory is how many statements are kept.
const maxHistory = 1000

// history holds whole statements, each on one line and the oldest first. It is a term.History.
type history struct {
	file       string
	statements []string
}

func loadHistory(file string) *history {
	h := &history{file: file}

	// With no file, the history starts empty.
	text, _ := os.ReadFile(file)
	h.statements = strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	return h
}

// Add is told of each line, and does nothing, since a line may be only a part of a statement.
func (h *history) Add(string) {}

func (h *history) Len() int { return len(h.statements) }

// At counts back from the latest statement.
func (h *history) At(i int) string { return h.statements[len(h.statements)-1-i] }

func (h *history) remember(statement string) {
	line := strings.ReplaceAll(query.OneStatement(statement), "\n", " ") + ";"
	if h.Len() > 0 && h.At(0) == line {
		return
	}
	h.statements = append(h.statements, line)
	h.statements = h.statements[max(0, len(h.statements)-maxHistory):]

	// The prompt is still of use where its history cannot be saved.
	if h.file != "" {
		_ = os.MkdirAll(filepath.Dir(h.file), 0o700)
		_ = os.WriteFile(h.file, []byte(strings.Join(h.statements, "\n")+"\n"), 0o600)
	}
}
