package reference

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// nest holds the keys of nest.toml that bear on rows.
type nest struct {
	Nest struct {
		BlockTimestamps any `toml:"block_timestamps"`
	} `toml:"nest"`
	Contracts []contractEntry `toml:"contracts"`
	Templates []templateEntry `toml:"templates"`
	Factories []factoryEntry  `toml:"factories"`
	Extract   extractEntry    `toml:"extract"`
	Calls     []callEntry     `toml:"calls"`
	IPFS      []ipfsEntry     `toml:"ipfs"`
}

type contractEntry struct {
	Alias      string   `toml:"alias"`
	Address    string   `toml:"address"`
	ABI        string   `toml:"abi"`
	StartBlock uint64   `toml:"start_block"`
	Events     []string `toml:"events"`
}

type templateEntry struct {
	Name   string   `toml:"name"`
	ABI    string   `toml:"abi"`
	Events []string `toml:"events"`
}

type factoryEntry struct {
	Watch      string `toml:"watch"`
	Event      string `toml:"event"`
	ChildParam string `toml:"child_param"`
	Template   string `toml:"template"`
	Start      uint64 `toml:"start"`
}

type extractEntry struct {
	TopLevelCalls bool     `toml:"top_level_calls"`
	Contracts     []string `toml:"contracts"`
	Selectors     []string `toml:"selectors"`
	Blocks        bool     `toml:"blocks"`
	Transactions  bool     `toml:"transactions"`
}

type callEntry struct {
	Name           string `toml:"name"`
	On             string `toml:"on"`
	Contract       string `toml:"contract"`
	ContractColumn string `toml:"contract_column"`
	Calldata       string `toml:"calldata"`
	Signature      string `toml:"signature"`
	Args           []any  `toml:"args"`
	Every          uint64 `toml:"every"`
	Start          uint64 `toml:"start"`
}

type ipfsEntry struct {
	Name        string            `toml:"name"`
	On          string            `toml:"on"`
	CIDColumn   string            `toml:"cid_column"`
	CIDJSONPath string            `toml:"cid_json_path"`
	JSONMatch   map[string]string `toml:"json_match"`
	Senders     []string          `toml:"senders"`
	MaxBytes    uint64            `toml:"max_bytes"`
	Rows        *ipfsRowsEntry    `toml:"rows"`
}

type ipfsRowsEntry struct {
	Table       string `toml:"table"`
	MaxRows     uint64 `toml:"max_rows"`
	KeepContent *bool  `toml:"keep_content"`
	Columns     []struct {
		Name string `toml:"name"`
		Type string `toml:"type"`
	} `toml:"columns"`
}

func parseNest(source string) (*nest, error) {
	var n nest
	if err := toml.Unmarshal([]byte(source), &n); err != nil {
		return nil, fmt.Errorf("nest.toml: %w", err)
	}
	return &n, nil
}

// hasTimestamps is true for every setting but false: "lazy" and "null" keep the column.
func (n *nest) hasTimestamps() bool {
	on, isBool := n.Nest.BlockTimestamps.(bool)
	return on || !isBool
}

func (n *nest) addressOf(aliasOrAddress string) string {
	for _, contract := range n.Contracts {
		if contract.Alias == aliasOrAddress {
			return strings.ToLower(contract.Address)
		}
	}
	return strings.ToLower(aliasOrAddress)
}
