package parity

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// objectRows turns JSON objects into rows. The members of a nested object go by "outer.inner" too.
type objectRows struct {
	want *selection
	take func([]string, int) error

	header    []string
	positions []int
	count     int
}

func flatten(into map[string]any, prefix string, object map[string]any) {
	for key, value := range object {
		into[prefix+key] = value
		if inner, ok := value.(map[string]any); ok {
			flatten(into, prefix+key+".", inner)
		}
	}
}

func (o *objectRows) add(value any) (err error) {
	o.count++
	object, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("row %d is not a JSON object", o.count)
	}
	flat := make(map[string]any, len(object))
	flatten(flat, "", object)
	if header := slices.Sorted(maps.Keys(flat)); !slices.Equal(header, o.header) || o.positions == nil {
		if o.positions, err = o.want.locate(header); err != nil {
			return err
		}
		o.header = header
		o.want.note(header, o.positions)
	}
	row := make([]string, len(o.positions))
	for i, position := range o.positions {
		if row[i] = null; position >= 0 {
			row[i] = jsonValue(flat[o.header[position]])
		}
	}
	return o.take(row, o.count)
}

func jsonValue(value any) string {
	switch v := value.(type) {
	case nil:
		return null
	case string:
		return v
	}
	text, _ := json.Marshal(value) // it came from JSON, and numbers keep their digits
	return string(text)
}

// readJSON reads an array of objects, or one object after another.
func readJSON(text *bufio.Reader, want *selection, take func([]string, int) error) error {
	start, _ := text.Peek(headerRoom)
	isArray := bytes.TrimSpace(start)[0] == '['
	decoder, rows := json.NewDecoder(text), objectRows{want: want, take: take}
	if decoder.UseNumber(); isArray {
		_, _ = decoder.Token() // the bracket that was peeked at
	}
	for decoder.More() {
		var value any
		if err := decoder.Decode(&value); err != nil {
			return fmt.Errorf("row %d is not valid JSON: %w", rows.count+1, err)
		}
		if err := rows.add(value); err != nil {
			return err
		}
	}
	if isArray {
		if _, err := decoder.Token(); err != nil {
			return fmt.Errorf("the JSON array stops short after row %d", rows.count)
		}
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("something other than rows follows row %d", rows.count)
	}
	return nil
}
