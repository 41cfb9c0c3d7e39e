package nest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/ethereum/go-ethereum/common"

	"github.com/mynah-indexer/mynah/indexer/abi"
	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/rows"
	"github.com/mynah-indexer/mynah/indexer/userfile"
)

var configFiles = []string{"nest.toml", "nuthatch.toml"}

// ErrNotFound means that a folder holds no nest.
var ErrNotFound = errors.New("not found; name the nest's folder with --dir, or create one with `mynah init`")

// maxSealBytes keeps a cut, which is built in memory, within 32-bit offsets.
const maxSealBytes = 1 << 30

// builder turns a config into a Nest, collecting every mistake on the way.
type builder struct {
	*userfile.TOML
	*Nest
	abis   map[string]*abi.ABI
	tables map[string]*rows.Schema // by lower-case name
	// failure is a file that could not be read at all.
	failure error
}

// Load reads and checks a nest. Its errors are *userfile.Error.
func Load(files Files) (*Nest, error) {
	for _, name := range configFiles {
		data, err := files.Read(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, &userfile.Error{File: files.Path(name), Err: err}
		}
		b := builder{Nest: &Nest{files: files, config: &config{}}, abis: map[string]*abi.ABI{}, tables: map[string]*rows.Schema{}}
		if b.TOML, err = userfile.DecodeTOML(files.Path(name), data, b.config); err != nil {
			return nil, err
		}
		// Each step stands on those before it, whose mistakes it would only echo.
		for _, step := range []func(){b.header, b.sources, b.factories, b.extract, b.callsAndDocuments, b.finish, b.entities} {
			if step(); b.failure != nil || b.Err() != nil {
				return nil, cmp.Or(b.failure, b.Err())
			}
		}
		return b.Nest, nil
	}
	return nil, &userfile.Error{File: files.Path(configFiles[0]), Err: ErrNotFound}
}

func (b *builder) header() {
	h := b.config.Nest
	if h == nil {
		b.Failf("", "there is no [nest] table; it needs name, chain and chain_id")
		return
	}
	b.require("nest", "name", h.Name)
	b.require("nest", "chain", h.Chain)
	if h.ChainID == 0 {
		b.Failf("nest.chain_id", "chain_id is missing: 1 is Ethereum mainnet")
	}
	b.Name, b.Chain, b.ChainID, b.RPCURLs, b.Finality = h.Name, h.Chain, h.ChainID, h.RPCURLs, h.Finality
	switch h.BlockTimestamps {
	case nil, true, "lazy", "null":
		b.Timestamps = true
	case false:
	default:
		b.Failf("nest.block_timestamps", "block_timestamps must be true or false")
	}
	b.Seal = Seal{
		Span:  b.bounded("nest", "seal_span", h.SealSpan, DefaultSeal.Span, 1<<62),
		Rows:  b.bounded("nest", "seal_rows", h.SealRows, DefaultSeal.Rows, 1<<62),
		Bytes: b.bounded("nest", "seal_bytes", h.SealBytes, DefaultSeal.Bytes, maxSealBytes),
	}
	for i, section := range []any{b.config.Flags, b.config.Alerts, b.config.Webhooks} {
		if section != nil {
			b.Notes = append(b.Notes, []string{"[flags]", "[[alerts]]", "[[webhooks]]"}[i]+" in the nest change no row, and are ignored")
		}
	}
}

func (b *builder) finish() {
	if len(b.Tables) == 0 {
		b.Failf("", "the nest has no tables: add a contract with events, [[calls]] or [extract]")
	}
	slices.SortFunc(b.Tables, byName)
}

func (b *builder) require(place, key, value string) bool {
	if value == "" {
		b.Failf(place+"."+key, "%s is missing", key)
	}
	return value != ""
}

func (b *builder) bounded(place, key string, value *uint64, fallback, most uint64) uint64 {
	if value == nil {
		return fallback
	}
	if *value == 0 || *value > most {
		b.Failf(place+"."+key, "%s must be from 1 to %d", key, most)
	}
	return *value
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,99}$`)

func (b *builder) identifier(place, key, value string) {
	if b.require(place, key, value) && !identifier.MatchString(value) {
		b.Failf(place+"."+key, "%s %q becomes a name in SQL: use up to 100 letters, digits and _, and no digit first", key, value)
	}
}

// ParseAddress reads an address in any letter case.
func ParseAddress(text string) (evm.Address, error) {
	if text = strings.TrimSpace(text); !common.IsHexAddress(text) {
		return evm.Address{}, fmt.Errorf("%.60q is not an address: that is 0x and 40 hex digits", text)
	}
	return common.HexToAddress(text), nil
}

func (b *builder) address(place, text string) evm.Address {
	address, err := ParseAddress(text)
	if err != nil {
		b.Failf(place, "%v", err)
	}
	return address
}

func at(list string, index int) string { return fmt.Sprintf("%s.%d", list, index) }

func names[T any](items []T, name func(T) string) []string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = name(item)
	}
	return list
}
