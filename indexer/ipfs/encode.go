package ipfs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"io"
	"slices"

	chunker "github.com/ipfs/boxo/chunker"
	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	"github.com/ipfs/boxo/ipld/unixfs/importer/balanced"
	"github.com/ipfs/boxo/ipld/unixfs/importer/helpers"
	"github.com/ipfs/boxo/verifcid"
	"github.com/ipfs/go-cid"
	format "github.com/ipfs/go-ipld-format"
	"github.com/multiformats/go-multihash"
)

// layout is a way in which `ipfs add` cuts and links a file.
type layout struct {
	chunk, links int
	rawLeaves    bool
}

var (
	classic    = layout{chunk: 256 << 10, links: 174}
	classicRaw = layout{chunk: 256 << 10, links: 174, rawLeaves: true}
	// profile2025 is Kubo's profile unixfs-v1-2025.
	profile2025 = layout{chunk: 1 << 20, links: 1024, rawLeaves: true}

	// layouts lists the usual layouts for each version of CID, the most usual first.
	layouts = map[uint64][]layout{
		0: {classic, classicRaw},
		1: {classicRaw, profile2025, classic},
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
	if root.Type() != cid.DagProtobuf || !hasStrongHash(root) {
		return false
	}

	hasOneLevel := len(content) > classic.chunk && len(content) <= classic.chunk*classic.links
	if root.Version() == 0 && hasOneLevel && shallowRoot(content).Equals(root) {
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
	root := new(merkledag.ProtoNode)
	file := unixfs.NewFSNode(unixfs.TFile)
	for chunk := range slices.Chunk(content, classic.chunk) {
		file.AddBlockSize(uint64(len(chunk)))
		if root.AddRawLink("", leafLink(chunk)) != nil {
			return cid.Undef
		}
	}

	data, _ := file.GetBytes() // If it fails, the CID does not match.
	root.SetData(data)
	return root.Cid()
}

// leafLink hashes a chunk with the protobuf framing of a leaf around it.
func leafLink(chunk []byte) *format.Link {
	// These are the protobuf tags of a node's data, and of a UnixFS file's type, data and size.
	const nodeData, fileType, fileData, fileSize = 0x0a, 0x08, 0x12, 0x18

	size := uint64(len(chunk))
	before := binary.AppendUvarint([]byte{fileType, byte(unixfs.TFile), fileData}, size)
	after := binary.AppendUvarint([]byte{fileSize}, size)
	inner := uint64(len(before)+len(after)) + size
	outer := binary.AppendUvarint([]byte{nodeData}, inner)

	hash := sha256.New()
	for _, part := range [][]byte{outer, before, chunk, after} {
		hash.Write(part)
	}
	sum := hash.Sum([]byte{multihash.SHA2_256, sha256.Size})
	return &format.Link{Cid: cid.NewCidV0(sum), Size: uint64(len(outer)) + inner}
}

// hasStrongHash reports whether a CID uses a hash that cannot be forged.
func hasStrongHash(c cid.Cid) bool { return verifcid.ValidateCid(verifcid.DefaultAllowlist, c) == nil }

// hashes reports whether a block is the one that a CID names.
func hashes(c cid.Cid, block []byte) bool {
	sum, err := c.Prefix().Sum(block)
	return err == nil && hasStrongHash(c) && sum.Equals(c)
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
	if len(n.path()) > 0 || !hasStrongHash(n.root) {
		return false
	}

	prefix := n.root.Prefix()
	prefix.Codec = cid.DagProtobuf
	return slices.ContainsFunc(layouts[n.root.Version()], func(l layout) bool {
		got, err := l.link(chunker.NewSizeSplitter(io.NewSectionReader(file, 0, size), int64(l.chunk)), prefix)
		return err == nil && got.Cid().Equals(n.root)
	})
}

func (l layout) encode(content []byte, prefix cid.Prefix) (format.Node, error) {
	return l.link(&chunks{rest: content, size: l.chunk}, prefix)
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
