package nest

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/mynah-indexer/mynah/indexer/userfile"
)

// Files returns where the nest was read from.
func (n *Nest) Files() Files { return n.files }

// Bundle returns the nest's files without its endpoints. nest.toml is written
// anew, because comments and webhooks hold keys as often as rpc_urls does.
func (n *Nest) Bundle() (Bundle, error) {
	c, header := *n.config, *n.config.Nest
	c.Nest, header.RPCURLs = &header, nil
	c.Flags, c.Alerts, c.Webhooks = nil, nil, nil
	c.Contracts, c.Templates = slices.Clone(c.Contracts), slices.Clone(c.Templates)

	bundle, packed := Bundle{}, map[string]string{}
	for i, s := range n.Sources {
		var file *string
		if s.Template {
			file = &c.Templates[i-len(c.Contracts)].ABI
		} else {
			file = &c.Contracts[i].ABI
		}
		if packed[*file] == "" {
			packed[*file] = "abis/" + s.Name + ".json"
			bundle[packed[*file]] = string(s.abi.JSON)
		}
		*file = packed[*file]
	}
	text, err := toml.Marshal(c)
	if err != nil {
		return nil, err
	}
	bundle[configFiles[0]] = string(text)

	for _, kind := range [][2]string{{"views", ".sql"}, {"checks", ".sql"}, {"checks/expected", ".json"}} {
		names, err := n.files.List(kind[0], kind[1])
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			text, err := n.files.Read(name)
			if err != nil {
				return nil, err
			}
			bundle[name] = string(text)
		}
	}
	return bundle, errors.Join(n.bundleEntities(bundle), n.bundleReferences(bundle))
}

// bundleReferences adds parity.toml, if there is one, without its subgraphs' URLs.
func (n *Nest) bundleReferences(bundle Bundle) error {
	text, err := n.files.Read(ParityFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Only the known keys are copied, as a misspelt one may hold a URL.
	var file struct {
		References []struct {
			Name      any `toml:"name,omitempty"`
			Query     any `toml:"query,omitempty"`
			Key       any `toml:"key,omitempty"`
			File      any `toml:"file,omitempty"`
			Command   any `toml:"command,omitempty"`
			GraphQL   any `toml:"graphql,omitempty"`
			Entity    any `toml:"entity,omitempty"`
			Columns   any `toml:"columns,omitempty"`
			Tolerance any `toml:"tolerance,omitempty"`
			Known     any `toml:"known,omitempty"`
		} `toml:"references"`
	}
	if err == nil {
		err = toml.Unmarshal(text, &file)
	}
	if err != nil {
		return &userfile.Error{File: n.files.Path(ParityFile), Err: err}
	}
	for i := range file.References {
		reference := &file.References[i]
		if reference.GraphQL != nil {
			reference.GraphQL = "http://recorded"
		}
		if reference.Command != nil { // it is never run from a tape, and may hold a key
			reference.Command = []string{"removed"}
		}
		if strings.Contains(fmt.Sprint(reference.File), "://") {
			reference.File = "removed"
		}
	}
	text, err = toml.Marshal(file)
	bundle[ParityFile] = string(text)
	return err
}

// ParityFile lists a nest's references.
const ParityFile = "parity.toml"
