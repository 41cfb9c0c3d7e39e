package userfile

import (
	"bytes"
	"strconv"

	"github.com/pelletier/go-toml/v2/unstable"
)

// keyLines finds the line of every place in a valid TOML document.
func keyLines(data []byte) map[string]int {
	f := lineFinder{data: data, line: 1, lines: map[string]int{}, entries: map[string]int{}}
	var parser unstable.Parser
	parser.Reset(data)

	table := ""
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			f.keyValue(table, node)
		} else {
			table = f.heading(node)
		}
	}
	return f.lines
}

type lineFinder struct {
	data []byte
	// line is that of the byte at offset.
	offset int
	line   int

	lines map[string]int
	// entries counts the entries of each [[list]] so far.
	entries map[string]int
}

// heading marks a [table] or a [[list]], and returns the place of the keys that follow it.
func (f *lineFinder) heading(node *unstable.Node) string {
	place := ""
	for key := node.Key(); key.Next(); {
		place = join(place, string(key.Node().Data))
		f.mark(place, key.Node())
		if node.Kind == unstable.ArrayTable && key.IsLast() {
			f.entries[place]++
		}

		// The name of a list stands for its latest entry.
		if count := f.entries[place]; count > 0 {
			place = join(place, strconv.Itoa(count-1))
			f.mark(place, key.Node())
		}
	}
	return place
}

// mark relies on nodes coming in the order of the text, to count each line once.
func (f *lineFinder) mark(place string, node *unstable.Node) {
	if at := int(node.Raw.Offset); at > f.offset {
		f.line += bytes.Count(f.data[f.offset:at], []byte("\n"))
		f.offset = at
	}
	if f.lines[place] == 0 {
		f.lines[place] = f.line
	}
}

func (f *lineFinder) keyValue(place string, node *unstable.Node) {
	for key := node.Key(); key.Next(); {
		place = join(place, string(key.Node().Data))
		f.mark(place, key.Node())
	}
	f.value(place, node.Value())
}

func (f *lineFinder) value(place string, node *unstable.Node) {
	f.mark(place, node)

	children := node.Children()
	for i := 0; children.Next(); i++ {
		if node.Kind == unstable.InlineTable {
			f.keyValue(place, children.Node())
		} else {
			f.value(join(place, strconv.Itoa(i)), children.Node())
		}
	}
}
