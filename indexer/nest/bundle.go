package nest

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// ParityFile lists a nest's references.
const ParityFile = "parity.toml"

// Bundle returns the nest's files without its endpoints. Each source has one
// file with a plain ABI array, and the addresses from files are written out.
func (n *Nest) Bundle() (Bundle, error) {
	bundle := Bundle{}
	err := errors.Join(
		n.bundleConfig(bundle),
		n.bundleFolder(bundle, "views", ".sql"),
		n.bundleFolder(bundle, "checks", ".sql"),
		n.bundleFolder(bundle, "checks/expected", ".json"),
		n.bundleFolder(bundle, "tables", ".csv"),
		n.bundleEntities(bundle),
		n.bundleReferences(bundle),
	)
	return bundle, err
}

// bundleConfig writes nest.toml anew, because comments and webhooks hold keys as often as rpc_urls does.
func (n *Nest) bundleConfig(bundle Bundle) error {
	header := *n.config.Nest
	header.RPCURLs = nil
	if n.rules < DecodingVersion {
		header.Decoding = new(uint64(n.rules))
	}

	c := *n.config
	c.Nest = &header
	c.Flags = nil
	c.Alerts = nil
	c.Webhooks = nil
	c.Contracts = slices.Clone(c.Contracts)
	c.Templates = slices.Clone(c.Templates)

	packed := map[*abi.ABI]string{}
	for i, s := range n.Sources {
		if packed[s.abi] == "" {
			packed[s.abi] = "abis/" + s.Name + ".json"
			bundle[packed[s.abi]] = string(s.abi.JSON)
		}

		if s.Template {
			c.Templates[i-len(c.Contracts)].ABI = packed[s.abi]
		} else {
			c.Contracts[i].ABI = packed[s.abi]
		}
	}

	text, err := toml.Marshal(c)
	bundle[configFile] = string(text)
	return err
}

func (n *Nest) bundleFolder(bundle Bundle, folder, extension string) error {
	names, err := n.files.List(folder, extension)
	if err != nil {
		return err
	}

	for _, name := range names {
		text, err := n.files.Read(name)
		if err != nil {
			return err
		}
		bundle[name] = string(text)
	}
	return nil
}

// bundledReferences has only the known keys of parity.toml, since a misspelt one may hold a URL.
type bundledReferences struct {
	References []struct {
		Name      any `toml:"name,omitempty"`
		Query     any `toml:"query,omitempty"`
		Key       any `toml:"key,omitempty"`
		File      any `toml:"file,omitempty"`
		Command   any `toml:"command,omitempty"`
		GraphQL   any `toml:"graphql,omitempty"`
		Postgres  any `toml:"postgres,omitempty"`
		SQLite    any `toml:"sqlite,omitempty"`
		SQL       any `toml:"sql,omitempty"`
		Entity    any `toml:"entity,omitempty"`
		Columns   any `toml:"columns,omitempty"`
		Tolerance any `toml:"tolerance,omitempty"`
		Known     any `toml:"known,omitempty"`
	} `toml:"references"`
}

// bundleReferences adds parity.toml, if there is one, without its URLs and passwords.
func (n *Nest) bundleReferences(bundle Bundle) error {
	text, err := n.files.Read(ParityFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return &userfile.Error{File: n.files.Path(ParityFile), Err: err}
	}

	var file bundledReferences
	if err := toml.Unmarshal(text, &file); err != nil {
		return &userfile.Error{File: n.files.Path(ParityFile), Err: err}
	}

	for i := range file.References {
		reference := &file.References[i]
		if reference.GraphQL != nil {
			reference.GraphQL = "http://recorded"
		}
		// A command is never run from a tape, and may hold a key.
		if reference.Command != nil {
			reference.Command = []string{"removed"}
		}
		// The same goes for a database and its query.
		for _, value := range []*any{&reference.Postgres, &reference.SQLite, &reference.SQL} {
			if *value != nil {
				*value = "removed"
			}
		}
		if strings.Contains(fmt.Sprint(reference.File), "://") {
			reference.File = "removed"
		}
	}

	text, err = toml.Marshal(file)
	bundle[ParityFile] = string(text)
	return err
}
