package parity

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// ErrInput means that a reference, or the way that it is described, cannot be used.
var ErrInput = errors.New("cannot compare")

// Reference is a [[references]] entry of parity.toml.
type Reference struct {
	Name  string   `toml:"name"`
	Query string   `toml:"query"`
	Key   []string `toml:"key"`

	// One of File, Command and GraphQL says where the reference's rows come from.
	File    string   `toml:"file"`
	Command []string `toml:"command"`
	GraphQL string   `toml:"graphql"`
	Entity  string   `toml:"entity"`

	// Columns gives the reference's name for those of our columns that it names otherwise.
	Columns   map[string]string    `toml:"columns"`
	Tolerance map[string]Tolerance `toml:"tolerance"`
	Known     []Known              `toml:"known"`
}

// Known is a difference that is expected.
type Known struct {
	// Where selects rows by the values of columns; with none, all rows.
	Where map[string]any `toml:"where"`
	// Problem is a column's name, only_ours, only_theirs or duplicate; with none, any.
	Problem string `toml:"problem"`
	Reason  string `toml:"reason"`
}

func (k Known) covers(columns []column, row []string, problem string) bool {
	for name, want := range k.Where {
		i := slices.IndexFunc(columns, func(c column) bool { return c.name == name })
		if i < 0 {
			return false
		}
		if value, err := normalize(columns[i].kind, fmt.Sprint(want)); err != nil || value != row[i] {
			return false
		}
	}
	return k.Problem == "" || k.Problem == problem
}

// LoadReferences reads a nest's parity.toml, if it has one.
func LoadReferences(files nest.Files) ([]Reference, error) {
	data, err := files.Read(nest.ParityFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var config struct {
		References []Reference `toml:"references"`
	}
	file, err := userfile.DecodeTOML(files.Path(nest.ParityFile), data, &config)
	if err != nil {
		return nil, err
	}
	for i, r := range config.References {
		place := fmt.Sprint("references.", i)
		sources := slices.DeleteFunc([]string{r.File, strings.Join(r.Command, " "), r.GraphQL}, func(s string) bool { return s == "" })
		switch {
		case r.Name == "" || r.Query == "" || len(r.Key) == 0:
			file.Failf(place, "a reference needs name, query and key")
		case len(sources) != 1:
			file.Failf(place, "give one of file, command and graphql")
		case (r.GraphQL == "") != (r.Entity == ""):
			file.Failf(place, "graphql and entity go together: entity is the collection to read, such as \"transfers\"")
		}
		for name, t := range r.Tolerance {
			if !(t.Relative >= 0 && t.Absolute >= 0) {
				file.Failf(place+".tolerance."+name, "a tolerance cannot be negative")
			}
		}
		for j, known := range r.Known {
			if known.Reason == "" || len(known.Where) == 0 && known.Problem == "" {
				file.Failf(fmt.Sprint(place, ".known.", j), "a known difference needs a reason, and where or problem")
			}
		}
	}
	return config.References, file.Err()
}
