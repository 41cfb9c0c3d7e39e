package parity

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

// readJSON reads an array of objects, or one object after another.
func readJSON(text io.Reader, isArray bool, want *selection, take rowTaker) error {
	decoder := json.NewDecoder(text)
	decoder.UseNumber()
	if isArray {
		_, _ = decoder.Token() // The caller has seen the bracket.
	}

	rows := objectRows{want: want, take: take}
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

// objectRows turns JSON objects into rows. A member that an object lacks is NULL.
type objectRows struct {
	want  *selection
	take  rowTaker
	count int

	// header is the sorted names of the latest object, and positions is where the wanted columns are in it.
	header    []string
	positions []int
}

func (o *objectRows) add(value any) error {
	o.count++
	object, isObject := value.(map[string]any)
	if !isObject {
		return fmt.Errorf("row %d is not a JSON object", o.count)
	}

	members := make(map[string]any, len(object))
	flatten(members, "", object)
	header := slices.Sorted(maps.Keys(members))
	if o.positions == nil || !slices.Equal(header, o.header) {
		positions, err := o.want.use(header)
		if err != nil {
			return err
		}
		o.header = header
		o.positions = positions
	}

	row := make([]string, len(o.positions))
	for i, position := range o.positions {
		row[i] = null
		if position >= 0 {
			row[i] = jsonValue(members[o.header[position]])
		}
	}
	return o.take(row, o.count)
}

// flatten adds an object's members to a map. Those of a nested object are added too, as "outer.inner".
func flatten(into map[string]any, prefix string, object map[string]any) {
	for key, value := range object {
		into[prefix+key] = value
		if inner, isObject := value.(map[string]any); isObject {
			flatten(into, prefix+key+".", inner)
		}
	}
}

// jsonValue returns a string as it is, and any other value as JSON.
func jsonValue(value any) string {
	switch v := value.(type) {
	case nil:
		return null
	case string:
		return v
	}
	text, _ := json.Marshal(value) // It came from JSON, and numbers keep their digits.
	return string(text)
}
