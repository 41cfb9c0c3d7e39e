package nest

import "github.com/mynah-indexer/mynah/indexer/rows"

// config mirrors nest.toml. The toml tags are the list of known keys.
type config struct {
	Nest      *headerConfig    `toml:"nest"`
	Contracts []contractConfig `toml:"contracts,omitempty"`
	Templates []templateConfig `toml:"templates,omitempty"`
	Factories []factoryConfig  `toml:"factories,omitempty"`
	Calls     []callConfig     `toml:"calls,omitempty"`
	Extract   extractConfig    `toml:"extract,omitempty"`
	IPFS      []ipfsConfig     `toml:"ipfs,omitempty"`

	// These sections of nuthatch's change no row.
	Flags    any `toml:"flags,omitempty"`
	Alerts   any `toml:"alerts,omitempty"`
	Webhooks any `toml:"webhooks,omitempty"`
}

// extractConfig is the [extract] table, which several kinds share.
type extractConfig struct {
	blocksConfig
	calldataConfig
	receiptsConfig
	tracesConfig

	State bool `toml:"state,omitempty"`
}

// kind is one kind of rows, as far as nest.toml goes.
type kind struct {
	// load checks the kind's section of nest.toml, and adds its tables.
	load func(*builder)
	// identify adds to the identity all that decides its rows, apart from the
	// tables' columns. It must add nothing for a nest that does not use the kind.
	identify func(*Nest, *facts)
	// describe says the same for people.
	describe func(*Nest) []Description
	// recipe adds only what decides the rows of one table, if that is the kind's, and returns the table that
	// they are made from, if any. Without it, the kind's tables are fetched again whenever the nest changes.
	recipe func(*Nest, *rows.Schema, *facts) (input *rows.Schema, owns bool)
}

// kinds lists the kinds of rows. Each may rely on those before it having loaded.
// A kind whose columns say all there is to say has only load.
var kinds = []kind{
	{load: (*builder).loadSources, identify: identifySources, describe: describeSources, recipe: recipeOfEvents},
	{load: (*builder).loadFactories, identify: identifyFactories, describe: describeFactories},
	{load: (*builder).loadBlocks, recipe: recipeOfBlocks},
	{load: (*builder).loadReceipts, identify: identifyReceipts, describe: describeReceipts, recipe: recipeOfReceipts},
	{load: (*builder).loadTraces, identify: identifyTraces, describe: describeTraces, recipe: recipeOfTraces},
	{load: (*builder).loadCalldata, identify: identifyCalldata, describe: describeCalldata, recipe: recipeOfCalldata},
	{load: (*builder).loadCalls, identify: identifyCalls, describe: describeCalls, recipe: recipeOfCalls},
	{load: (*builder).loadDocuments, identify: identifyDocuments, describe: describeDocuments, recipe: recipeOfDocuments},
}

// Description says where some of a nest's rows come from.
type Description struct {
	// Name is that of a contract, a template or a table.
	Name string
	// Origin is the addresses or the table that the rows come from.
	Origin string
	Blocks string
	Reads  string
}

// Describe lists all that decides the nest's rows, so that a narrower nest cannot pass for the expected one.
func (n *Nest) Describe() []Description {
	var all []Description
	for _, k := range kinds {
		if k.describe != nil {
			all = append(all, k.describe(n)...)
		}
	}
	return all
}
