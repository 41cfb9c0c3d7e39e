package nest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// EntitiesFile declares a nest's entities.
const EntitiesFile = "entities.toml"

// Entity is a keyed relation that is kept up to date as blocks arrive.
type Entity struct {
	Name    string   `toml:"name"`
	File    string   `toml:"sql"`
	Key     []string `toml:"key"`
	MaxRows uint64   `toml:"max_rows"`
	SQL     string   `toml:"-"`
}

type entitiesConfig struct {
	Entities []Entity `toml:"entities"`
}

// Definition is the same only for entities that give the same rows.
func (e Entity) Definition() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %d", e.SQL, e.Key, e.MaxRows)))
}

// WithoutEntities returns the nest for a dataset that has only a part of its blocks.
func (n *Nest) WithoutEntities() *Nest {
	part := *n
	part.Entities = nil
	return &part
}

// loadEntities reads entities.toml, if there is one. From here on, mistakes are reported in that file.
func (b *builder) loadEntities() error {
	files := b.nest.files
	text, err := files.Read(EntitiesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return &userfile.Error{File: files.Path(EntitiesFile), Err: err}
	}

	var config entitiesConfig
	b.file, err = userfile.DecodeTOML(files.Path(EntitiesFile), text, &config)
	if err != nil {
		return err
	}

	for i, e := range config.Entities {
		b.addEntity(at("entities", i), e)
	}
	return b.file.Err()
}

func (b *builder) addEntity(place string, e Entity) {
	b.requireIdentifier(place, "name", e.Name)
	repeated := slices.ContainsFunc(b.nest.Entities, func(other Entity) bool { return strings.EqualFold(other.Name, e.Name) })
	if repeated || b.tables[strings.ToLower(e.Name)] != nil {
		b.failf(place+".name", "two tables would be named %q", e.Name)
	}
	if len(e.Key) == 0 {
		b.failf(place+".key", "key is missing: it lists the columns that tell the rows apart")
	}
	if e.MaxRows == 0 {
		b.failf(place+".max_rows", "max_rows is missing: it is the most rows that the entity may have")
	}

	if b.require(place, "sql", e.File) {
		e.File = withSlashes(e.File)
		sql, err := b.nest.files.Read(e.File)
		if err != nil {
			b.failf(place+".sql", "sql names a file, and %v", err)
		}
		// The definition must not depend on how an editor ends lines.
		e.SQL = strings.TrimSpace(strings.ReplaceAll(string(sql), "\r\n", "\n"))
	}
	b.nest.Entities = append(b.nest.Entities, e)
}

func (n *Nest) bundleEntities(bundle Bundle) error {
	if len(n.Entities) == 0 {
		return nil
	}

	entities := slices.Clone(n.Entities)
	for i, e := range entities {
		entities[i].File = "entities/" + e.Name + ".sql"
		bundle[entities[i].File] = e.SQL
	}

	text, err := toml.Marshal(entitiesConfig{Entities: entities})
	bundle[EntitiesFile] = string(text)
	return err
}
