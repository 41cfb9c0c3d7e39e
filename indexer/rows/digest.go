package rows

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math/bits"
	"sort"

	"github.com/mynah-indexer/mynah/indexer/spare"
)

// Tree is what a range of blocks adds to a digest: the largest whole subtrees
// of a Merkle trie keyed by block number. The trees of adjacent ranges join by
// appending, so a digest does not depend on where the ranges were cut.
type Tree []node

type node struct {
	block uint64 // the subtree's first block with rows
	hash  [sha256.Size]byte
}

const (
	leafTag = iota
	branchTag
	rootTag
)

// Leaves hashes each block's rows, once: no row may be added afterwards.
func (b *Batch) Leaves() Tree {
	if b.leaves == nil {
		encoded := scratch.Get()
		for block := range b.Blocks() {
			encoded = block.Encode(append(encoded[:0], leafTag))
			b.leaves = append(b.leaves, node{block.Number, sha256.Sum256(encoded)})
		}
		if cap(encoded) <= 4<<20 {
			scratch.Put(encoded)
		}
	}
	return b.leaves
}

var scratch = make(spare.List[[]byte], 4)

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
	low := uint64(1)<<t.height() - 1
	if t[0].block&^low >= from && t[0].block|low <= to {
		return Tree{{t[0].block, t.fold()}}
	}
	left, right := t.split()
	return append(left.Compact(from, to), right.Compact(from, to)...)
}

func (t Tree) height() int { return bits.Len64(t[0].block ^ t[len(t)-1].block) }

func (t Tree) split() (left, right Tree) {
	bit := uint64(1) << (t.height() - 1)
	i := sort.Search(len(t), func(i int) bool { return t[i].block&bit != 0 })
	return t[:i], t[i:]
}

func (t Tree) fold() [sha256.Size]byte {
	if len(t) == 1 {
		return t[0].hash
	}
	left, right := t.split()
	pair := [1 + 2*sha256.Size]byte{branchTag}
	l, r := left.fold(), right.fold()
	copy(pair[1:], l[:])
	copy(pair[1+sha256.Size:], r[:])
	return sha256.Sum256(pair[:])
}

// Digest returns the digest of the blocks from to to, all of which t covers.
func (t Tree) Digest(from, to uint64) string {
	root := le.AppendUint64(le.AppendUint64([]byte{rootTag}, from), to)
	if len(t) > 0 {
		top := t.fold()
		root = append(root, top[:]...)
	}
	sum := sha256.Sum256(root)
	return hex.EncodeToString(sum[:])
}

// Within reports whether all of the tree lies in the blocks from to to.
func (t Tree) Within(from, to uint64) bool {
	return len(t) == 0 || t[0].block >= from && t[len(t)-1].block <= to
}

const nodeSize = 8 + sha256.Size

// MarshalText writes the tree as base64.
func (t Tree) MarshalText() ([]byte, error) {
	var raw []byte
	for _, n := range t {
		raw = append(le.AppendUint64(raw, n.block), n.hash[:]...)
	}
	return base64.StdEncoding.AppendEncode(nil, raw), nil
}

// UnmarshalText reads what MarshalText wrote.
func (t *Tree) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(raw)%nodeSize != 0 {
		return errors.New("a digest tree is damaged")
	}
	for *t = nil; len(raw) > 0; raw = raw[nodeSize:] {
		n := node{le.Uint64(raw), [sha256.Size]byte(raw[8:nodeSize])}
		if len(*t) > 0 && n.block <= (*t)[len(*t)-1].block {
			return errors.New("a digest tree is out of order")
		}
		*t = append(*t, n)
	}
	return nil
}
