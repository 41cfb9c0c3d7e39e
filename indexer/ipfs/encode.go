package ipfs

import (
	"bytes"
	"context"
	"io"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs/importer/balanced"
	"github.com/ipfs/boxo/ipld/unixfs/importer/helpers"
	"github.com/ipfs/boxo/verifcid"
	"github.com/ipfs/go-cid"
	format "github.com/ipfs/go-ipld-format"
)

// layout is a way in which `ipfs add` cuts and links a file.
type layout struct {
	chunk, links int
	rawLeaves    bool
}

var (
	classic = layout{256 << 10, 174, false}
	layouts = map[uint64][]layout{
		0: {classic, {256 << 10, 174, true}},
		1: {{256 << 10, 174, true}, {1 << 20, 1024, true}, classic},
	}
)

// Add returns the CID that `ipfs add` gives to content, and its root block.
func Add(content []byte) (cid.Cid, []byte, error) {
	root, err := classic.encode(content, merkledag.V0CidPrefix())
	if err != nil {
		return cid.Undef, nil, err
	}
	return root.Cid(), root.RawData(), nil
}

// matches reports whether content, added in one of the usual ways, has the CID.
func matches(root cid.Cid, content []byte) bool {
	if root.Type() == cid.Raw {
		return hashes(root, content)
	}
	if root.Type() != cid.DagProtobuf || verifcid.ValidateCid(verifcid.DefaultAllowlist, root) != nil {
		return false
	}
	for _, l := range layouts[root.Version()] {
		if got, err := l.encode(content, root.Prefix()); err == nil && got.Cid().Equals(root) {
			return true
		}
	}
	return false
}

// hashes reports whether a block is the one that a CID names, by a hash that cannot be forged.
func hashes(c cid.Cid, block []byte) bool {
	sum, err := c.Prefix().Sum(block)
	return err == nil && verifcid.ValidateCid(verifcid.DefaultAllowlist, c) == nil && sum.Equals(c)
}

func (l layout) encode(content []byte, prefix cid.Prefix) (format.Node, error) {
	params := helpers.DagBuilderParams{Dagserv: discard{}, Maxlinks: l.links, RawLeaves: l.rawLeaves, CidBuilder: prefix}
	builder, err := params.New(&chunks{content, l.chunk})
	if err != nil {
		return nil, err
	}
	return balanced.Layout(builder)
}

// chunks is boxo's fixed-size splitter without its copy of every chunk.
type chunks struct {
	rest []byte
	size int
}

func (c *chunks) Reader() io.Reader { return bytes.NewReader(c.rest) }

func (c *chunks) NextBytes() ([]byte, error) {
	if len(c.rest) == 0 {
		return nil, io.EOF
	}
	n := min(c.size, len(c.rest))
	chunk := c.rest[:n:n]
	c.rest = c.rest[n:]
	return chunk, nil
}

// discard is a DAG service for when only the root's CID is wanted.
type discard struct{ format.DAGService }

func (discard) Add(context.Context, format.Node) error { return nil }
