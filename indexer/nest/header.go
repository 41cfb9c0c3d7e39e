package nest

// headerConfig is the [nest] table.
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
	// Decoding is written into the bundle of a nest that goes by older rules.
	Decoding *uint64 `toml:"decoding"`
}

// Seal says where segments are cut.
type Seal struct {
	Span  uint64
	Rows  uint64
	Bytes uint64
}

// DefaultSeal is that of a nest that sets none.
var DefaultSeal = Seal{Span: 100_000, Rows: 250_000, Bytes: 32 << 20}

const (
	// maxCount keeps arithmetic on numbers of blocks and rows clear of overflow.
	maxCount = 1 << 62
	// maxSealBytes keeps a cut, which is built in memory, within 32-bit offsets.
	maxSealBytes = 1 << 30
)

func (b *builder) loadHeader() {
	header := b.config.Nest
	if header == nil {
		b.failf("", "there is no [nest] table; it needs name, chain and chain_id")
		return
	}

	b.require("nest", "name", header.Name)
	b.require("nest", "chain", header.Chain)
	if header.ChainID == 0 {
		b.failf("nest.chain_id", "chain_id is missing: 1 is Ethereum mainnet")
	}

	n := b.nest
	n.Name = header.Name
	n.Chain = header.Chain
	n.ChainID = header.ChainID
	n.RPCURLs = header.RPCURLs
	n.Finality = header.Finality
	n.Seal = Seal{
		Span:  b.bounded("nest", "seal_span", header.SealSpan, DefaultSeal.Span, maxCount),
		Rows:  b.bounded("nest", "seal_rows", header.SealRows, DefaultSeal.Rows, maxCount),
		Bytes: b.bounded("nest", "seal_bytes", header.SealBytes, DefaultSeal.Bytes, maxSealBytes),
	}
	if n.rules == 0 {
		n.rules = int(b.bounded("nest", "decoding", header.Decoding, DecodingVersion, DecodingVersion))
	}

	switch header.BlockTimestamps {
	case nil, true, "lazy", "null":
		n.Timestamps = true
	case false:
	default:
		b.failf("nest.block_timestamps", "block_timestamps must be true or false")
	}

	b.noteIgnored("[flags]", b.config.Flags)
	b.noteIgnored("[[alerts]]", b.config.Alerts)
	b.noteIgnored("[[webhooks]]", b.config.Webhooks)
}

func (b *builder) noteIgnored(name string, section any) {
	if section != nil {
		b.notef("%s in the nest change no row, and are ignored", name)
	}
}
