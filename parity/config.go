package parity

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/mynah-indexer/mynah/indexer/nest"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Reference is a [[references]] entry of parity.toml.
type Reference struct {
	Name  string   `toml:"name"`
	Query string   `toml:"query"`
	Key   []string `toml:"key"`

	// Exactly one of these says where the reference's rows come from.
	File     string   `toml:"file"`
	Command  []string `toml:"command"`
	GraphQL  string   `toml:"graphql"`
	Postgres string   `toml:"postgres"`
	SQLite   string   `toml:"sqlite"`

	// Entity is the collection to read from a subgraph, and SQL the statement to run in a database.
	Entity string `toml:"entity"`
	SQL    string `toml:"sql"`

	// Columns gives the reference's name for those of our columns that it names otherwise.
	Columns   map[string]string    `toml:"columns"`
	Tolerance map[string]Tolerance `toml:"tolerance"`
	Known     []Known              `toml:"known"`
}

// Tolerance is how far two numbers may be apart. Being within either bound is enough.
type Tolerance struct {
	Relative float64 `toml:"relative"`
	Absolute float64 `toml:"absolute"`
}

// Known is a difference that is expected.
type Known struct {
	// Where selects rows by the values of columns. If it is empty, it selects all.
	Where map[string]any `toml:"where"`
	// Problem is a column's name, only_ours, only_theirs or duplicate. If it is empty, any will do.
	Problem string `toml:"problem"`
	Reason  string `toml:"reason"`
}

// LoadReferences reads a nest's parity.toml, if it has one.
func LoadReferences(files nest.Files) ([]Reference, error) {
	data, err := files.Read(nest.ParityFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	var config struct {
		References []Reference `toml:"references"`
	}
	file, err := userfile.DecodeTOML(files.Path(nest.ParityFile), data, &config)
	if err != nil {
		return nil, err
	}
	CheckReferences(file, config.References)
	return config.References, file.Err()
}

// CheckReferences records in a TOML file the mistakes of its [[references]].
func CheckReferences(file *userfile.TOML, references []Reference) {
	for i, r := range references {
		r.check(file, fmt.Sprint("references.", i))
	}
}

func (r Reference) check(file *userfile.TOML, place string) {
	sources := 0
	for _, given := range []bool{r.File != "", len(r.Command) > 0, r.GraphQL != "", r.Postgres != "", r.SQLite != ""} {
		if given {
			sources++
		}
	}
	isDatabase := r.Postgres != "" || r.SQLite != ""

	switch {
	case r.Name == "" || r.Query == "" || len(r.Key) == 0:
		file.Failf(place, "a reference needs name, query and key")
	case sources != 1:
		file.Failf(place, "give one of file, command, graphql, postgres and sqlite")
	case (r.GraphQL != "") != (r.Entity != ""):
		file.Failf(place, "graphql and entity go together: entity is the collection to read, such as \"transfers\"")
	case isDatabase != (r.SQL != ""):
		file.Failf(place, "postgres or sqlite goes together with sql, which is the SELECT to run there")
	}

	for name, t := range r.Tolerance {
		// Written this way round, it refuses NaN too.
		valid := t.Relative >= 0 && t.Absolute >= 0
		if !valid {
			file.Failf(place+".tolerance."+name, "a tolerance cannot be negative")
		}
	}
	for i, known := range r.Known {
		if known.Reason == "" || (len(known.Where) == 0 && known.Problem == "") {
			file.Failf(fmt.Sprint(place, ".known.", i), "a known difference needs a reason, and where or problem")
		}
	}
}
