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

func (b *builder) entities() {
	var config entitiesConfig
	text, err := b.files.Read(EntitiesFile)
	if errors.Is(err, fs.ErrNotExist) {
		return
	} else if err != nil {
		b.failure = &userfile.Error{File: b.files.Path(EntitiesFile), Err: err}
		return
	}
	var file *userfile.TOML
	if file, b.failure = userfile.DecodeTOML(b.files.Path(EntitiesFile), text, &config); b.failure != nil {
		return
	}
	b.TOML = file
	for i, e := range config.Entities {
		place := at("entities", i)
		if b.identifier(place, "name", e.Name); b.tables[strings.ToLower(e.Name)] != nil || slices.ContainsFunc(b.Entities, func(other Entity) bool { return strings.EqualFold(other.Name, e.Name) }) {
			b.Failf(place+".name", "two tables would be named %q", e.Name)
		}
		if len(e.Key) == 0 {
			b.Failf(place+".key", "key is missing: it lists the columns that tell the rows apart")
		}
		if e.MaxRows == 0 {
			b.Failf(place+".max_rows", "max_rows is missing: it is the most rows that the entity may have")
		}
		if b.require(place, "sql", e.File) {
			e.File = strings.ReplaceAll(e.File, `\`, "/")
			sql, err := b.files.Read(e.File)
			if e.SQL = strings.TrimSpace(strings.ReplaceAll(string(sql), "\r\n", "\n")); err != nil {
				b.Failf(place+".sql", "sql names a file, and %v", err)
			}
		}
		b.Entities = append(b.Entities, e)
	}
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
	text, err := toml.Marshal(entitiesConfig{entities})
	bundle[EntitiesFile] = string(text)
	return err
}

// WithoutEntities returns the nest for a dataset that has only a part of its blocks.
func (n *Nest) WithoutEntities() *Nest {
	part := *n
	part.Entities = nil
	return &part
}
