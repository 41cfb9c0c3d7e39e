package nest

// DecodingVersion numbers the latest rules that turn chain data into rows.
// Tapes and datasets keep the version that their rows were made by, so that a
// later fix does not look like a forgery.
const DecodingVersion = 1

// Decoding returns the version of the latest rule that can affect the nest's rows.
func (n *Nest) Decoding() int { return DecodingVersion }

// Stamp is what a dataset or a tape remembers of the nest that made its rows.
// The zero Stamp matches no nest.
type Stamp struct {
	Identity string
	Decoding int
}

// LoadFor is Load for a nest whose rows may be stored already.
func LoadFor(files Files, _ ...Stamp) (*Nest, error) { return Load(files) }
