package userfile

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// TOML collects the mistakes of one TOML file. A place in it is a path of
// keys and indexes, such as "contracts.0.abi".
type TOML struct {
	file   string
	lines  map[string]int
	errors []*Error
}

// maxErrors bounds the mistakes that one message lists.
const maxErrors = 20

// DecodeTOML fills the struct that into points at, whose toml tags are the
// only keys allowed. Further checks can be reported through the result.
func DecodeTOML(file string, data []byte, into any) (*TOML, error) {
	var tree map[string]any
	if err := toml.Unmarshal(data, &tree); err != nil {
		return nil, syntaxError(file, data, err)
	}

	// The library's own messages about keys and types speak of Go, so the shape is checked first.
	t := &TOML{file: file, lines: keyLines(data)}
	t.checkShape("", tree, reflect.TypeOf(into))
	if err := t.Err(); err != nil {
		return nil, err
	}

	if err := toml.Unmarshal(data, into); err != nil {
		return nil, syntaxError(file, data, err)
	}
	return t, nil
}

func syntaxError(file string, data []byte, err error) error {
	line := 0
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = at.Position()
	}

	problem := strings.TrimPrefix(err.Error(), "toml: ")
	lines := strings.Split(string(data), "\n")
	if line > 0 && line <= len(lines) {
		problem = withLikelyCause(problem, lines[line-1])
	}
	return &Error{File: file, Line: line, Err: errors.New(problem)}
}

// withLikelyCause adds to a syntax error what most often causes one in such a line.
func withLikelyCause(problem, line string) string {
	switch {
	case strings.ContainsAny(line, "“”‘’"):
		return problem + " (use straight quotes)"
	case strings.Contains(line, "\u00a0"):
		return "the line has a no-break space; type an ordinary one"
	case strings.Contains(line, `\`):
		return problem + " (write paths with /)"
	case strings.Contains(line, "0x") && !strings.ContainsAny(line, `"'`):
		return problem + " (put an address in quotes)"
	default:
		return problem
	}
}

// Failf records a mistake at a place, or at the nearest one around it that exists.
func (t *TOML) Failf(place, format string, args ...any) {
	for t.lines[place] == 0 && place != "" {
		place = place[:max(0, strings.LastIndexByte(place, '.'))]
	}
	t.errors = append(t.errors, &Error{File: t.file, Line: t.lines[place], Err: fmt.Errorf(format, args...)})
}

// Err returns the mistakes so far, in the order of their lines.
func (t *TOML) Err() error {
	slices.SortStableFunc(t.errors, func(a, b *Error) int { return a.Line - b.Line })

	var all []error
	for _, e := range t.errors[:min(len(t.errors), maxErrors)] {
		all = append(all, e)
	}
	return errors.Join(all...)
}

// checkShape holds a value against its Go type, in the words of the file's author.
func (t *TOML) checkShape(place string, value any, want reflect.Type) {
	for want.Kind() == reflect.Pointer {
		want = want.Elem()
	}

	name := keyName(place)
	table, isTable := value.(map[string]any)
	list, isList := value.([]any)
	whole, isWhole := value.(int64)
	kind := want.Kind()

	switch {
	case kind == reflect.Interface:
	case kind == reflect.Struct && isTable:
		t.checkKeys(place, table, want)
	case kind == reflect.Map && isTable:
		for _, key := range slices.Sorted(maps.Keys(table)) {
			t.checkShape(join(place, key), table[key], want.Elem())
		}
	case kind == reflect.Struct || kind == reflect.Map:
		t.Failf(place, "%s must be a table, written [%s]", name, name)
	case kind == reflect.Slice && isList:
		for i, item := range list {
			t.checkShape(join(place, strconv.Itoa(i)), item, want.Elem())
		}
	case kind == reflect.Slice && want.Elem().Kind() == reflect.Struct:
		t.Failf(place, "%s must be a list of tables, each written [[%s]]", name, name)
	case kind == reflect.Slice:
		t.Failf(place, "%s must be a list, in square brackets", name)
	case kind == reflect.Uint64 && (!isWhole || whole < 0):
		t.Failf(place, "%s must be a whole number, not negative and without quotes", name)
	case kind == reflect.Float64 && !isWhole && reflect.TypeOf(value).Kind() != kind:
		t.Failf(place, "%s must be a number, without quotes", name)
	case kind == reflect.String && reflect.TypeOf(value).Kind() != kind:
		t.Failf(place, "%s must be text in quotes", name)
	case kind == reflect.Bool && reflect.TypeOf(value).Kind() != kind:
		t.Failf(place, "%s must be true or false, without quotes", name)
	}
}

func (t *TOML) checkKeys(place string, table map[string]any, want reflect.Type) {
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(want) {
		key, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
		if key != "" && key != "-" {
			fields[key] = field.Type
		}
	}

	for _, key := range slices.Sorted(maps.Keys(table)) {
		place := join(place, key)
		field, known := fields[key]
		if !known {
			t.Failf(place, "unknown key %q%s", keyName(place), Suggest(key, slices.Sorted(maps.Keys(fields))))
			continue
		}
		t.checkShape(place, table[key], field)
	}
}

func join(place, key string) string { return strings.TrimPrefix(place+"."+key, ".") }

// keyName drops the indexes from a place.
func keyName(place string) string {
	isIndex := func(part string) bool { return strings.Trim(part, "0123456789") == "" }
	return strings.Join(slices.DeleteFunc(strings.Split(place, "."), isIndex), ".")
}

// Line returns the line of a place, or zero if the file does not have it.
func (t *TOML) Line(place string) int { return t.lines[place] }
