package nest

// config mirrors nest.toml. The toml tags are the list of known keys.
type config struct {
	Nest      *headerConfig    `toml:"nest"`
	Contracts []contractConfig `toml:"contracts,omitempty"`
	Templates []templateConfig `toml:"templates,omitempty"`
	Factories []factoryConfig  `toml:"factories,omitempty"`
	Calls     []callConfig     `toml:"calls,omitempty"`
	Extract   *extractConfig   `toml:"extract,omitempty"`
	IPFS      []ipfsConfig     `toml:"ipfs,omitempty"`

	Flags    any `toml:"flags,omitempty"`
	Alerts   any `toml:"alerts,omitempty"`
	Webhooks any `toml:"webhooks,omitempty"`
}

type headerConfig struct {
	Name            string   `toml:"name"`
	Chain           string   `toml:"chain"`
	ChainID         uint64   `toml:"chain_id"`
	RPCURLs         []string `toml:"rpc_urls,omitempty"`
	SchemaVersion   uint64   `toml:"schema_version,omitempty"`
	BlockTimestamps any      `toml:"block_timestamps"`
	Finality        *uint64  `toml:"finality"`
	SealSpan        *uint64  `toml:"seal_span"`
	SealRows        *uint64  `toml:"seal_rows"`
	SealBytes       *uint64  `toml:"seal_bytes"`
}

type contractConfig struct {
	Alias      string   `toml:"alias"`
	Address    *string  `toml:"address"`
	ABI        string   `toml:"abi"`
	StartBlock uint64   `toml:"start_block,omitempty"`
	Events     []string `toml:"events,omitempty"`
}

type templateConfig struct {
	Name   string   `toml:"name"`
	ABI    string   `toml:"abi"`
	Events []string `toml:"events,omitempty"`
	Filter string   `toml:"filter,omitempty"`
}

type factoryConfig struct {
	Watch      string `toml:"watch"`
	Event      string `toml:"event"`
	ChildParam string `toml:"child_param"`
	Template   string `toml:"template"`
	Start      uint64 `toml:"start,omitempty"`
}

type callConfig struct {
	Name           string   `toml:"name"`
	Contract       string   `toml:"contract,omitempty"`
	Calldata       string   `toml:"calldata,omitempty"`
	Every          *uint64  `toml:"every"`
	Start          *uint64  `toml:"start"`
	On             string   `toml:"on,omitempty"`
	ContractColumn string   `toml:"contract_column,omitempty"`
	Signature      string   `toml:"signature,omitempty"`
	Args           []string `toml:"args,omitempty"`
}

type extractConfig struct {
	TopLevelCalls bool     `toml:"top_level_calls,omitempty"`
	Blocks        bool     `toml:"blocks,omitempty"`
	Transactions  bool     `toml:"transactions,omitempty"`
	Contracts     []string `toml:"contracts,omitempty"`
	Selectors     []string `toml:"selectors,omitempty"`
	Traces        bool     `toml:"traces,omitempty"`
	State         bool     `toml:"state,omitempty"`
}

type ipfsConfig struct {
	Name        string            `toml:"name"`
	On          string            `toml:"on"`
	CIDColumn   string            `toml:"cid_column"`
	CIDJSONPath string            `toml:"cid_json_path,omitempty"`
	JSONMatch   map[string]string `toml:"json_match,omitempty"`
	Senders     []string          `toml:"senders,omitempty"`
	MaxBytes    *uint64           `toml:"max_bytes"`
	Rows        *ipfsRowsConfig   `toml:"rows"`
}

type ipfsRowsConfig struct {
	Table       string         `toml:"table"`
	MaxRows     *uint64        `toml:"max_rows"`
	KeepContent *bool          `toml:"keep_content"`
	Columns     []columnConfig `toml:"columns"`
}

type columnConfig struct {
	Name string `toml:"name"`
	Type string `toml:"type"`
}
