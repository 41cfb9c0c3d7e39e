package reference

import (
	"fmt"
	"strings"

	"github.com/ethereum/go-ethereum/common"
	"github.com/pelletier/go-toml/v2"
)

// nest holds the keys of nest.toml that bear on rows.
type nest struct {
	Nest struct {
		BlockTimestamps any `toml:"block_timestamps"`
		Decoding        int `toml:"decoding"`
	} `toml:"nest"`
	Contracts []sourceEntry  `toml:"contracts"`
	Templates []sourceEntry  `toml:"templates"`
	Factories []factoryEntry `toml:"factories"`
	Extract   extractEntry   `toml:"extract"`
	Calls     []callEntry    `toml:"calls"`
	IPFS      []ipfsEntry    `toml:"ipfs"`
}

// sourceEntry is a contract, which has an alias, or a template, which has a name.
type sourceEntry struct {
	Alias      string        `toml:"alias"`
	Name       string        `toml:"name"`
	Address    any           `toml:"address"`
	ABI        string        `toml:"abi"`
	StartBlock uint64        `toml:"start_block"`
	EndBlock   *uint64       `toml:"end_block"`
	Events     []string      `toml:"events"`
	Filters    []filterEntry `toml:"filters"`
}

type filterEntry struct {
	Event string         `toml:"event"`
	Args  map[string]any `toml:"args"`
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

	Receipts           bool `toml:"receipts"`
	OnlyForEvents      bool `toml:"only_for_events"`
	Traces             bool `toml:"traces"`
	TraceAddresses     any  `toml:"trace_addresses"`
	OnlyEtherTransfers bool `toml:"only_ether_transfers"`
	InternalCalls      bool `toml:"internal_calls"`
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

// rules is the version of the decoding rules that a nest goes by. Zero is the latest.
type rules int

// original reports whether they are those of version 1.
func (r rules) original() bool { return r == 1 }

func parseNest(source string) (*nest, error) {
	var n nest
	if err := toml.Unmarshal([]byte(source), &n); err != nil {
		return nil, fmt.Errorf("nest.toml: %w", err)
	}
	return &n, nil
}

func (n *nest) rules() rules { return rules(n.Nest.Decoding) }

// hasTimestamps is true for every setting but false: "lazy" and "null" keep the column.
func (n *nest) hasTimestamps() bool {
	on, isBool := n.Nest.BlockTimestamps.(bool)
	return on || !isBool
}

func (n *nest) addressOf(aliasOrAddress string) string {
	for _, contract := range n.Contracts {
		addresses := valuesOf(contract.Address)
		if contract.Alias == aliasOrAddress && len(addresses) > 0 {
			return plainAddress(addresses[0])
		}
	}
	return plainAddress(aliasOrAddress)
}

// valuesOf returns, as text, the values of a key that takes one or a list.
func valuesOf(key any) []string {
	list, isList := key.([]any)
	if !isList && key != nil {
		list = []any{key}
	}

	var values []string
	for _, value := range list {
		values = append(values, fmt.Sprint(value))
	}
	return values
}

// plainAddress spells an address from nest.toml as the tables do.
func plainAddress(written string) string {
	return hexText(common.HexToAddress(strings.TrimSpace(written)).Bytes())
}
