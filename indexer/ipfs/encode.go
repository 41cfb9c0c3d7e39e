package ipfs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"slices"

	chunker "github.com/ipfs/boxo/chunker"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/multiformats/go-multihash"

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
	if root.Version() == 0 && len(content) > classic.chunk && len(content) <= classic.chunk*classic.links && shallowRoot(content).Equals(root) {
		return true
	}
	for _, l := range layouts[root.Version()] {
		if got, err := l.encode(content, root.Prefix()); err == nil && got.Cid().Equals(root) {
			return true
		}
	}
	return false
}

// shallowRoot is classic.encode for a file of one level of leaves, as most large
// documents are. It hashes each leaf where it lies; boxo would copy it twice.
func shallowRoot(content []byte) cid.Cid {
	root, file := new(merkledag.ProtoNode), unixfs.NewFSNode(unixfs.TFile)
	for chunk := range slices.Chunk(content, classic.chunk) {
		size := uint64(len(chunk))
		before, after := binary.AppendUvarint([]byte{0x08, byte(unixfs.TFile), 0x12}, size), binary.AppendUvarint([]byte{0x18}, size)
		before = append(binary.AppendUvarint([]byte{0x0a}, uint64(len(before)+len(chunk)+len(after))), before...)
		hash := sha256.New()
		for _, part := range [][]byte{before, chunk, after} {
			hash.Write(part)
		}
		link := format.Link{Cid: cid.NewCidV0(hash.Sum([]byte{multihash.SHA2_256, sha256.Size})), Size: uint64(len(before) + len(chunk) + len(after))}
		if file.AddBlockSize(size); root.AddRawLink("", &link) != nil {
			return cid.Undef
		}
	}
	data, _ := file.GetBytes() // if it fails, the CID does not match
	root.SetData(data)
	return root.Cid()
}

// hashes reports whether a block is the one that a CID names, by a hash that cannot be forged.
func hashes(c cid.Cid, block []byte) bool {
	sum, err := c.Prefix().Sum(block)
	return err == nil && verifcid.ValidateCid(verifcid.DefaultAllowlist, c) == nil && sum.Equals(c)
}

// AddFile is Add for content of any size.
func AddFile(content io.Reader) (cid.Cid, error) {
	root, err := classic.link(chunker.NewSizeSplitter(content, int64(classic.chunk)), merkledag.V0CidPrefix())
	if err != nil {
		return cid.Undef, err
	}
	return root.Cid(), nil
}

// Names reports whether the name is that of a file, added in one of the usual ways.
func (n Name) Names(file io.ReaderAt, size int64) bool {
	return len(n.path()) == 0 && verifcid.ValidateCid(verifcid.DefaultAllowlist, n.root) == nil && slices.ContainsFunc(layouts[n.root.Version()], func(l layout) bool {
		prefix := n.root.Prefix()
		prefix.Codec = cid.DagProtobuf
		got, err := l.link(chunker.NewSizeSplitter(io.NewSectionReader(file, 0, size), int64(l.chunk)), prefix)
		return err == nil && got.Cid().Equals(n.root)
	})
}

func (l layout) encode(content []byte, prefix cid.Prefix) (format.Node, error) {
	return l.link(&chunks{content, l.chunk}, prefix)
}

func (l layout) link(content chunker.Splitter, prefix cid.Prefix) (format.Node, error) {
	params := helpers.DagBuilderParams{Dagserv: discard{}, Maxlinks: l.links, RawLeaves: l.rawLeaves, CidBuilder: prefix}
	builder, err := params.New(content)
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
