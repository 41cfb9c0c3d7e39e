package evm

import (
	"encoding/binary"

	"github.com/ethereum/go-ethereum/crypto"
)

// Bloom is the filter in a header that holds the address and topics of each of the block's logs.
type Bloom [256]byte

// BloomBits is the three bits that an address or a topic sets in a bloom.
type BloomBits [3]uint16

// BitsOf returns the bits of an address or a topic.
func BitsOf(value []byte) BloomBits {
	hash := crypto.Keccak256(value)

	var bits BloomBits
	for i := range bits {
		bits[i] = binary.BigEndian.Uint16(hash[2*i:]) % 2048
	}
	return bits
}

// Has reports whether the bloom has all of the bits. It may have them by chance.
func (b *Bloom) Has(bits BloomBits) bool {
	for _, bit := range bits {
		if b[len(b)-1-int(bit/8)]&(1<<(bit%8)) == 0 {
			return false
		}
	}
	return true
}

// ShowsLogs reports whether the bloom says that its block has logs. A missing or
// empty bloom does not. Neither does a full one, which some chains give every block.
func (b *Bloom) ShowsLogs() bool {
	if b == nil {
		return false
	}

	var anySet, allSet byte = 0, 0xff
	for _, bits := range b {
		anySet |= bits
		allSet &= bits
	}
	return anySet != 0 && allSet != 0xff
}
