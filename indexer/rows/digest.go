package rows

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/bits"
	"slices"
	"sort"

	"github.com/mynah-indexer/mynah/tapes/spare"
)

// Tree is what a range of blocks adds to a digest: the largest whole subtrees
// of a Merkle trie keyed by block number. The trees of adjacent ranges join by
// appending, so a digest does not depend on where the ranges were cut.
type Tree []node

type node struct {
	// block is the subtree's first block with rows.
	block uint64
	hash  [sha256.Size]byte
}

// What is hashed starts with one of these, so that no kind of node can pass for another.
const (
	leafTag = iota
	branchTag
	rootTag
)

var spareEncodings = make(spare.List[[]byte], 4)

// Leaves returns the hash of each block's rows. It hashes them only once, so no row may be added afterwards.
func (b *Batch) Leaves() Tree {
	if b.leaves != nil {
		return b.leaves
	}

	encoded := spareEncodings.Get()
	for block := range b.Blocks() {
		encoded = append(encoded[:0], leafTag)
		encoded = block.Encode(encoded)
		b.leaves = append(b.leaves, node{block: block.Number, hash: sha256.Sum256(encoded)})
	}
	if cap(encoded) <= 4<<20 {
		spareEncodings.Put(encoded)
	}
	return b.leaves
}

// Tree is what the batch adds to a digest.
func (b *Batch) Tree() Tree { return b.Leaves().Compact(b.From, b.To) }

// Between returns the leaves of the blocks from to to.
func (t Tree) Between(from, to uint64) Tree {
	below := func(block uint64) int { return sort.Search(len(t), func(i int) bool { return t[i].block >= block }) }
	return t[below(from):below(to+1)]
}

// Compact merges the subtrees that no block outside from to to could join.
func (t Tree) Compact(from, to uint64) Tree {
	if len(t) < 2 {
		return append(Tree(nil), t...)
	}

	// The smallest subtree that holds all of t covers the blocks that differ only in these bits.
	lowBits := uint64(1)<<t.height() - 1
	first := t[0].block &^ lowBits
	last := t[0].block | lowBits
	if from <= first && last <= to {
		return Tree{{block: t[0].block, hash: t.fold()}}
	}

	left, right := t.split()
	return append(left.Compact(from, to), right.Compact(from, to)...)
}

// height is the number of low bits in which the blocks of t differ.
func (t Tree) height() int { return bits.Len64(t[0].block ^ t[len(t)-1].block) }

// split divides two or more nodes by the highest bit in which their blocks differ.
func (t Tree) split() (left, right Tree) {
	bit := uint64(1) << (t.height() - 1)
	i := sort.Search(len(t), func(i int) bool { return t[i].block&bit != 0 })
	return t[:i], t[i:]
}

// fold returns the hash of the subtree that holds all of t.
func (t Tree) fold() [sha256.Size]byte {
	if len(t) == 1 {
		return t[0].hash
	}

	left, right := t.split()
	leftHash := left.fold()
	rightHash := right.fold()

	pair := [1 + 2*sha256.Size]byte{branchTag}
	copy(pair[1:], leftHash[:])
	copy(pair[1+sha256.Size:], rightHash[:])
	return sha256.Sum256(pair[:])
}

// Digest returns the digest of the blocks from to to, all of which t covers.
func (t Tree) Digest(from, to uint64) string {
	root := []byte{rootTag}
	root = binary.LittleEndian.AppendUint64(root, from)
	root = binary.LittleEndian.AppendUint64(root, to)
	if len(t) > 0 {
		top := t.fold()
		root = append(root, top[:]...)
	}
	sum := sha256.Sum256(root)
	return hex.EncodeToString(sum[:])
}

// Within reports whether all of the tree lies in the blocks from to to.
func (t Tree) Within(from, to uint64) bool {
	return len(t) == 0 || (t[0].block >= from && t[len(t)-1].block <= to)
}

const nodeSize = 8 + sha256.Size

// MarshalText writes the tree as base64.
func (t Tree) MarshalText() ([]byte, error) {
	var raw []byte
	for _, n := range t {
		raw = binary.LittleEndian.AppendUint64(raw, n.block)
		raw = append(raw, n.hash[:]...)
	}
	return base64.StdEncoding.AppendEncode(nil, raw), nil
}

// UnmarshalText reads what MarshalText wrote.
func (t *Tree) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(raw)%nodeSize != 0 {
		return errors.New("a digest tree is damaged")
	}

	*t = nil
	for stored := range slices.Chunk(raw, nodeSize) {
		n := node{block: binary.LittleEndian.Uint64(stored), hash: [sha256.Size]byte(stored[8:])}
		if len(*t) > 0 && n.block <= (*t)[len(*t)-1].block {
			return errors.New("a digest tree is out of order")
		}
		*t = append(*t, n)
	}
	return nil
}
