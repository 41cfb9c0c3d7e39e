package userfile

import (
	"bytes"
	"strconv"

	"github.com/pelletier/go-toml/v2/unstable"
)

// keyLines finds the line of every place in a valid TOML document.
func keyLines(data []byte) map[string]int {
	f := lineFinder{data: data, line: 1, lines: map[string]int{}}
	var parser unstable.Parser
	parser.Reset(data)
	table, entries := "", map[string]int{}
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			f.keyValue(table, node)
			continue
		}
		table = ""
		for key := node.Key(); key.Next(); {
			table = join(table, string(key.Node().Data))
			f.mark(table, key.Node())
			if node.Kind == unstable.ArrayTable && key.IsLast() {
				entries[table]++
			}
			if n := entries[table]; n > 0 {
				table = join(table, strconv.Itoa(n-1))
				f.mark(table, key.Node())
			}
		}
	}
	return f.lines
}

type lineFinder struct {
	data         []byte
	offset, line int
	lines        map[string]int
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
	for i, child := 0, node.Children(); child.Next(); i++ {
		if node.Kind == unstable.InlineTable {
			f.keyValue(place, child.Node())
		} else {
			f.value(join(place, strconv.Itoa(i)), child.Node())
		}
	}
}
