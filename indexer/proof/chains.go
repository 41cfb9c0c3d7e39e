package proof

import (
	"encoding/binary"
	"maps"
	"math"

	"github.com/ethereum/go-ethereum/params"
	"github.com/ethereum/go-ethereum/params/forks"

	"github.com/mynah-indexer/mynah/indexer/evm"
	"github.com/mynah-indexer/mynah/indexer/nest"
)

// chain is the rules of one chain, or of a family of chains.
type chain struct {
	// since is the first block that follows these rules. Earlier ones count as an unlisted chain's.
	since uint64

	// seals is the ways in which a header may be sealed, the usual one last. After the seal
	// a header has the first few of headerEnd, since each fork has added to the end.
	seals     [][]field
	headerEnd []field
	types     map[uint64]*txType

	// stateSyncEnd is the first block whose state-sync logs lie under the receipts root.
	stateSyncEnd uint64
	// noWithdrawals says that a block's list of withdrawals is empty, whatever its withdrawalsRoot.
	noWithdrawals bool
	rollup        Rollup

	// schedule is the chain's forks, if go-ethereum has them. If not, fork returns
	// the latest of Ethereum's forks whose instructions a block is sure to have.
	schedule *params.ChainConfig
	fork     func(*Block) forks.Fork
	// ethereumEVM says that a call which raises no doubt runs as it does on Ethereum.
	// Its result then overrules a provider's.
	ethereumEVM bool
}

// Rollup says which kinds of rollup a chain is or, if it is not listed, may be.
type Rollup struct {
	// OPStack chains charge a fee for their data on the parent chain, which no hash covers.
	OPStack bool
	// Arbitrum chains count that in the gas, and have their own formula for its price.
	// Their contracts see the block numbers of the parent chain.
	Arbitrum bool
}

// chains lists the chains whose rules are known, by id.
var chains = map[uint64]*chain{
	1:                     ethereum(params.MainnetChainConfig),
	11155111:              ethereum(params.SepoliaChainConfig),
	560048:                ethereum(params.HoodiChainConfig),
	1337:                  development(), // go-ethereum's development chain
	31337:                 development(), // anvil's
	nest.SyntheticChainID: ethereum(nil),

	100: gnosis(),
	56:  bsc(),

	10:       opStack(105_235_063), // OP Mainnet, from Bedrock on
	130:      opStack(0),           // Unichain
	480:      opStack(0),           // World Chain
	8453:     opStack(0),           // Base
	57073:    opStack(0),           // Ink
	84532:    opStack(0),           // Base Sepolia
	7777777:  opStack(0),           // Zora
	11155420: opStack(0),           // OP Sepolia
	42220:    celo(),

	42161:  arbitrum(22_207_818), // Arbitrum One, after Nitro's genesis
	42170:  arbitrum(0),          // Arbitrum Nova
	421614: arbitrum(0),          // Arbitrum Sepolia

	137:   polygon(polygonForks{shanghai: 50_523_000, cancun: 54_876_000, prague: 73_440_256, madhugiri: 80_084_800}),
	80002: polygon(polygonForks{shanghai: 73_100, cancun: 5_423_600, prague: 22_765_056, madhugiri: 28_899_616}), // Amoy
	80001: polygon(polygonForks{shanghai: never, cancun: never, prague: never, madhugiri: never}),                // Mumbai

	43114: avalanche(),
	43113: avalanche(), // Fuji
}

const never = math.MaxUint64

// unlisted is what is tried on any other chain. Many are built from Ethereum, the OP Stack or Arbitrum.
var unlisted = &chain{
	seals:     auraSeals,
	headerEnd: ethereumHeaderEnd,
	types:     withTypes(opTypes, arbitrumTypes),
	fork:      forkOfHeader,
}

// chainAt returns the rules of a block.
func chainAt(chainID, number uint64) *chain {
	c := chains[chainID]
	if c == nil || number < c.since {
		return unlisted
	}
	return c
}

// rollup returns what kind of rollup the block's chain may be.
func (b *Block) rollup() Rollup {
	if b.chain != unlisted {
		return b.chain.rollup
	}

	// Arbitrum's headers end with the base fee, and keep the chain's own numbers in mixHash.
	likeArbitrum := len(b.headerEnd) == 1 && b.mixHash != evm.Hash{}
	return Rollup{OPStack: true, Arbitrum: likeArbitrum}
}

// StateSyncEnd returns the first block from which all of a chain's logs lie under its receipts
// roots. It is zero except on Polygon PoS, which kept its state-sync logs apart until Madhugiri.
func StateSyncEnd(chainID uint64) uint64 {
	return chainAt(chainID, 0).stateSyncEnd
}

// HasStateSync reports whether any block of a chain has logs outside its receipts root.
func HasStateSync(chainID uint64) bool { return StateSyncEnd(chainID) > 0 }

var (
	ethereumSeal = []field{hash("mixHash"), sized("nonce", 8)}
	// auraSeals adds the seal that Gnosis had before its merge, as two kinds of node name it.
	auraSeals = [][]field{
		{number("step"), data("signature")},
		{number("auraStep"), data("auraSeal")},
		ethereumSeal,
	}

	ethereumHeaderEnd = []field{
		baseFee,
		hash("withdrawalsRoot"),
		number("blobGasUsed"), number("excessBlobGas"), hash("parentBeaconBlockRoot"),
		hash("requestsHash"),
		hash("blockAccessListHash"), number("slotNumber"),
	}
)

// withTypes returns Ethereum's types of transaction with some more.
func withTypes(more ...map[uint64]*txType) map[uint64]*txType {
	all := maps.Clone(ethereumTypes)
	for _, types := range more {
		maps.Copy(all, types)
	}
	return all
}

// forkOfHeader tells a block's fork by the fields that Ethereum's forks have added to the header.
func forkOfHeader(b *Block) forks.Fork {
	switch {
	case b.hashed("requestsHash"):
		return forks.Prague
	case b.hashed("excessBlobGas"):
		return forks.Cancun
	case b.hashed("withdrawalsRoot"):
		return forks.Shanghai
	case b.hashed(baseFee.key):
		return forks.London
	default:
		return forks.Petersburg
	}
}

func ethereum(schedule *params.ChainConfig) *chain {
	return &chain{
		seals:       [][]field{ethereumSeal},
		headerEnd:   ethereumHeaderEnd,
		types:       ethereumTypes,
		schedule:    schedule,
		fork:        forkOfHeader,
		ethereumEVM: true,
	}
}

// development is a chain on a developer's machine, which may be told to take the OP Stack's deposits.
func development() *chain {
	c := ethereum(nil)
	c.types = withTypes(opTypes)
	return c
}

func gnosis() *chain {
	c := ethereum(nil)
	c.seals = auraSeals
	return c
}

// bsc has Ethereum's encodings. It keeps a block's milliseconds in mixHash, so they add no field.
func bsc() *chain {
	c := ethereum(nil)
	c.ethereumEVM = false
	return c
}

// opStack adds deposits. Since Isthmus, its withdrawalsRoot is the storage root of a contract.
func opStack(since uint64) *chain {
	c := ethereum(nil)
	c.since = since
	c.types = withTypes(opTypes)
	c.noWithdrawals = true
	c.rollup.OPStack = true
	return c
}

// celo has been an OP Stack chain since block 31,056,500. It adds fees that are paid in tokens.
func celo() *chain {
	c := opStack(31_056_500)
	c.types = withTypes(opTypes, celoTypes)
	c.ethereumEVM = false
	return c
}

func arbitrum(since uint64) *chain {
	c := ethereum(nil)
	c.since = since
	c.types = withTypes(arbitrumTypes)
	c.rollup.Arbitrum = true
	c.ethereumEVM = false

	c.fork = func(b *Block) forks.Fork {
		arbOSVersion := binary.BigEndian.Uint64(b.mixHash[16:24])
		switch {
		case arbOSVersion >= 40:
			return forks.Prague
		case arbOSVersion >= 20:
			return forks.Cancun
		case arbOSVersion >= 11:
			return forks.Shanghai
		default:
			return forks.London
		}
	}
	return c
}

// polygonForks gives the first block of each fork. None of them has added a field to the header.
type polygonForks struct {
	shanghai, cancun, prague, madhugiri uint64
}

func polygon(first polygonForks) *chain {
	c := ethereum(nil)
	c.types = withTypes(polygonTypes)
	c.stateSyncEnd = first.madhugiri
	c.ethereumEVM = false

	c.fork = func(b *Block) forks.Fork {
		switch {
		case b.Number >= first.prague:
			return forks.Prague
		case b.Number >= first.cancun:
			return forks.Cancun
		case b.Number >= first.shanghai:
			return forks.Shanghai
		default:
			return forkOfHeader(b)
		}
	}
	return c
}

// avalanche is the C-Chain through Granite. Helicon's fields are left out on purpose: with
// them, a header's roots are those of earlier blocks, which have been executed since.
func avalanche() *chain {
	c := ethereum(nil)
	c.ethereumEVM = false
	c.headerEnd = []field{
		hash("extDataHash"),
		baseFee,
		number("extDataGasUsed"), number("blockGasCost"),
		number("blobGasUsed"), number("excessBlobGas"), hash("parentBeaconBlockRoot"),
		number("timestampMilliseconds"), number("minDelayExcess"),
	}
	return c
}
