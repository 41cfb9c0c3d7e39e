package nest

import (
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// configFile is the name of a nest's main file. If it is missing, nuthatchFile is read.
const (
	configFile   = "nest.toml"
	nuthatchFile = "nuthatch.toml"
)

// ErrNotFound means that a folder holds no nest.
var ErrNotFound = errors.New("not found")

// Load reads and checks a nest. Its errors are *userfile.Error.
func Load(files Files) (*Nest, error) {
	n, err := load(files, 0)
	if err != nil {
		return nil, err
	}
	n.noteLaterRules()
	return n, nil
}

// load reads a nest by one version of the decoding rules. Version 0 stands for
// the one that nest.toml names, or else the latest.
func load(files Files, rules int) (*Nest, error) {
	name, data, err := readConfig(files)
	if err != nil {
		return nil, &userfile.Error{File: files.Path(name), Err: err}
	}

	n := &Nest{files: files, config: &config{}, rules: rules}
	file, err := userfile.DecodeTOML(files.Path(name), data, n.config)
	if err != nil {
		return nil, err
	}

	steps := []func(*builder){(*builder).loadHeader}
	for _, k := range kinds {
		steps = append(steps, k.load)
	}
	steps = append(steps, (*builder).addDerived, (*builder).finish)

	// Each step stands on those before it, whose mistakes it would only echo.
	b := &builder{
		nest:        n,
		config:      n.config,
		file:        file,
		abis:        map[string]*abi.ABI{},
		tables:      map[string]*rows.Schema{},
		sourceNames: map[string]bool{},
	}
	for _, step := range steps {
		step(b)
		if err := file.Err(); err != nil {
			return nil, err
		}
	}

	if err := b.loadEntities(); err != nil {
		return nil, err
	}
	n.known = knownIdentity{of: n, seal: n.Seal, get: sync.OnceValue(n.computeIdentity)}
	return n, nil
}

func readConfig(files Files) (name string, data []byte, err error) {
	for _, name := range []string{configFile, nuthatchFile} {
		data, err := files.Read(name)
		if !errors.Is(err, fs.ErrNotExist) {
			return name, data, err
		}
	}
	return configFile, nil, ErrNotFound
}

// builder turns a config into a Nest, and collects every mistake on the way.
// A place, in its methods, is a path into the file such as "contracts.0.abi".
type builder struct {
	nest   *Nest
	config *config
	// file is the one that mistakes are reported in.
	file *userfile.TOML

	// abis holds what has been read, by the names of its files.
	abis map[string]*abi.ABI
	// tables and sourceNames are by lower-case name, since SQL ignores letter case.
	tables      map[string]*rows.Schema
	sourceNames map[string]bool
	// pending is what waits for the table that it reads.
	pending []pendingTable
}

func (b *builder) failf(place, format string, args ...any) { b.file.Failf(place, format, args...) }

func (b *builder) notef(format string, args ...any) {
	b.nest.Notes = append(b.nest.Notes, fmt.Sprintf(format, args...))
}

func (b *builder) finish() {
	if b.config.Extract.State {
		b.failf("extract.state", "state cannot be indexed: remove the key, or read values with [[calls]]")
	}

	if len(b.nest.Tables) == 0 {
		// The notes may say why, as when every event is anonymous.
		reasons := append([]string{"the nest has no tables: add a contract with events, [[calls]] or [extract]"}, b.nest.Notes...)
		b.failf("", "%s", strings.Join(reasons, "; "))
	}
	slices.SortFunc(b.nest.Tables, byName)
}

// require reports whether a key has a value, and else records the mistake.
func (b *builder) require(place, key, value string) bool {
	if value == "" {
		b.failf(place+"."+key, "%s is missing", key)
	}
	return value != ""
}

// bounded returns a number from 1 to most, or the fallback if the key is left out.
func (b *builder) bounded(place, key string, value *uint64, fallback, most uint64) uint64 {
	if value == nil {
		return fallback
	}
	if *value == 0 || *value > most {
		b.failf(place+"."+key, "%s must be from 1 to %d", key, most)
	}
	return *value
}

var identifierPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,99}$`)

// requireIdentifier checks a value that becomes a name in SQL.
func (b *builder) requireIdentifier(place, key, value string) {
	if b.require(place, key, value) && !identifierPattern.MatchString(value) {
		b.failf(place+"."+key, "%s %q becomes a name in SQL: use up to 100 letters, digits and _, and no digit first", key, value)
	}
}

// literal returns a value of an ABI type, which may be written with or without quotes, as text.
func (b *builder) literal(place string, value any) string {
	switch value.(type) {
	case string, int64, bool:
	default:
		b.failf(place, "a value must be text in quotes, a whole number, true or false")
	}
	return fmt.Sprint(value)
}

// oneOrMany returns the items of a key that takes one value or a list, each with its place.
func oneOrMany(place string, value any) (items []any, places []string) {
	items, isList := value.([]any)
	if !isList {
		return []any{value}, []string{place}
	}
	for i := range items {
		places = append(places, at(place, i))
	}
	return items, places
}

// at returns the place of an item in a list.
func at(list string, index int) string { return fmt.Sprintf("%s.%d", list, index) }

// withSlashes lets a path be written as on Windows.
func withSlashes(path string) string { return strings.ReplaceAll(path, `\`, "/") }

func names[T any](items []T, name func(T) string) []string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = name(item)
	}
	return list
}
