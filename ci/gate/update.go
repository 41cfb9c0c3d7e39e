package gate

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// An editor changes values in the text of a gates.toml where they stand, so that
// the file keeps its comments and its layout. Lines keep their numbers until the
// text is put together, because the positions of the keys were found beforehand.
type editor struct {
	file *File
	// An element of lines may be emptied, or grow to several lines. Each has its line ending.
	lines   []string
	newline string
	// baselines holds what was set, by the gate's index.
	baselines map[int]map[string]Baseline
}

func newEditor(f *File) *editor {
	e := &editor{file: f, newline: "\n", baselines: map[int]map[string]Baseline{}}
	if strings.Contains(f.text, "\r\n") {
		e.newline = "\r\n"
	}

	text := f.text
	if !strings.HasSuffix(text, "\n") {
		text += e.newline
	}
	e.lines = slices.Collect(strings.Lines(text))
	return e
}

// position returns the index in lines of a key of a gate, or -1 if the file does not have that key.
func (e *editor) position(gate int, key string) int {
	return e.file.toml.Line(fmt.Sprint("gates.", gate, ".", key)) - 1
}

var assignment = regexp.MustCompile(`^(\s*(\w+)\s*=\s*)("[^"]*"|'[^']*'|[^\s#]+)`)

// set replaces the value of a key that the gate has. The value is written as in TOML.
func (e *editor) set(gate int, key, value string) error {
	position := e.position(gate, key)
	line := e.lines[position]

	match := assignment.FindStringSubmatch(line)
	if match == nil || match[2] != key {
		return &userfile.Error{File: e.file.path, Line: position + 1, Err: fmt.Errorf("%s can be updated only on a line of its own", key)}
	}

	e.lines[position] = match[1] + value + line[len(match[0]):]
	return nil
}

// setBaselines replaces a gate's [gates.baselines] table, or adds one at the end of the gate.
func (e *editor) setBaselines(gate int, baselines map[string]Baseline) {
	e.baselines[gate] = baselines

	var entries strings.Builder
	for _, name := range slices.Sorted(maps.Keys(baselines)) {
		b := baselines[name]
		fmt.Fprintf(&entries, "%s = { rows = %d, columns = %s, values = %s }%s", keyFor(name), b.Rows, quote(b.Columns), quote(b.Values), e.newline)
	}

	header := e.position(gate, "baselines")
	if header < 0 {
		e.lines[e.lastLineOf(gate)] += e.newline + "[gates.baselines]" + e.newline + entries.String()
		return
	}

	for name := range e.file.Gates[gate].Baselines {
		if position := e.position(gate, "baselines."+name); position >= 0 {
			e.lines[position] = ""
		}
	}
	e.lines[header] += entries.String()
}

// lastLineOf returns the index of a gate's last line. Comments just above the next gate belong to that one.
func (e *editor) lastLineOf(gate int) int {
	last := len(e.lines) - 1
	if gate+1 < len(e.file.Gates) {
		last = max(0, e.file.toml.Line(fmt.Sprint("gates.", gate+1))-2)
		for last > 0 && strings.HasPrefix(strings.TrimSpace(e.lines[last]), "#") {
			last--
		}
	}

	for last > 0 && strings.TrimSpace(e.lines[last]) == "" {
		last--
	}
	return last
}

// save replaces the file in one step. TOML can spell a table in ways that the
// editor does not follow, so it first makes sure that the new text means what it should.
func (e *editor) save() error {
	text := strings.Join(e.lines, "")

	edited, err := parse(e.file.path, text)
	right := err == nil && len(edited.Gates) == len(e.file.Gates)
	for gate, baselines := range e.baselines {
		right = right && maps.Equal(edited.Gates[gate].Baselines, baselines)
	}
	if !right {
		problem := errors.New("the baselines can be updated only under [[gates]] and [gates.baselines] headings, with one baseline to a line")
		return &userfile.Error{File: e.file.path, Err: problem}
	}

	// If the file is a link, it is the link's target that gets the new text.
	path, err := filepath.EvalSymlinks(e.file.path)
	if err != nil {
		path = e.file.path
	}

	temporary := path + ".tmp"
	defer os.Remove(temporary)
	if err := os.WriteFile(temporary, []byte(text), 0o644); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

func keyFor(name string) string {
	if bareKey.MatchString(name) {
		return name
	}
	return quote(name)
}

// quote writes text as a TOML string. Every JSON string is one.
func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string cannot fail.
	return string(quoted)
}
