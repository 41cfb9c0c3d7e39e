package ipfs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/ipfs/boxo/ipld/merkledag"
	"github.com/ipfs/boxo/ipld/unixfs"
	unixfsio "github.com/ipfs/boxo/ipld/unixfs/io"
	blocks "github.com/ipfs/go-block-format"
	"github.com/ipfs/go-cid"
	format "github.com/ipfs/go-ipld-format"
	"github.com/ipld/go-car/v2"
	"github.com/multiformats/go-multihash"
)

// blockSet is the blocks that a gateway sent, by hash, as a read-only DAG service.
type blockSet struct {
	format.DAGService
	blocks map[string][]byte
}

// readCAR keeps the blocks up to the first thing that is wrong. Whether they are enough shows later.
func readCAR(data []byte) blockSet {
	set := blockSet{blocks: map[string][]byte{}}

	// The reader need not check hashes, since Get checks the blocks that are used.
	reader, err := car.NewBlockReader(bytes.NewReader(data), car.WithTrustedCAR(true))
	if err != nil {
		return set
	}

	for len(set.blocks) < 4*maxBlocks {
		block, err := reader.Next()
		if err != nil {
			break
		}
		set.blocks[string(block.Cid().Hash())] = block.RawData()
	}
	return set
}

var (
	errUnproven = errors.New("a block is missing or does not match its hash")
	errNotAFile = errors.New("not a UnixFS file")
	errTooLarge = errors.New("too large")
)

// Get returns a block only if it matches its hash.
func (s blockSet) Get(_ context.Context, c cid.Cid) (format.Node, error) {
	data, ok := s.blocks[string(c.Hash())]
	if hash, err := multihash.Decode(c.Hash()); err == nil && hash.Code == multihash.IDENTITY {
		data, ok = hash.Digest, true
	}
	if !ok || !hashes(c, data) {
		return nil, fmt.Errorf("%w: %s", errUnproven, c)
	}

	block, err := blocks.NewBlockWithCid(data, c)
	if err != nil {
		return nil, err
	}
	switch c.Type() {
	case cid.Raw:
		return merkledag.DecodeRawBlock(block)
	case cid.DagProtobuf:
		return merkledag.DecodeProtobufBlock(block)
	}
	return nil, errNotAFile
}

// prove follows a name through the blocks. It fails only if they are not enough to tell.
func (s blockSet) prove(ctx context.Context, name Name, maxBytes uint64) (Document, error) {
	content, err := s.readFile(ctx, name, maxBytes)
	switch {
	case err == nil:
		return proven(content), nil
	case errors.Is(err, errUnproven):
		return Document{}, err
	case errors.Is(err, errTooLarge):
		return tooLarge, nil
	case errors.Is(err, fs.ErrNotExist):
		return malformed("the path does not exist"), nil
	}
	return malformed(errNotAFile.Error()), nil
}

func (s blockSet) readFile(ctx context.Context, name Name, maxBytes uint64) ([]byte, error) {
	node, err := s.Get(ctx, name.root)
	if err != nil {
		return nil, err
	}
	for _, segment := range name.path() {
		dir, err := unixfsio.NewDirectoryFromNode(s, node)
		if err != nil {
			return nil, err
		}
		node, err = dir.Find(ctx, segment)
		if err != nil {
			return nil, err
		}
	}

	reader := fileReader{blocks: s, maxBytes: maxBytes}
	err = reader.read(ctx, node, 0)
	return reader.content, err
}

// fileReader gathers the content of a file's blocks, within the limits on a document.
type fileReader struct {
	blocks   blockSet
	maxBytes uint64
	content  []byte
	visited  int
}

func (f *fileReader) read(ctx context.Context, node format.Node, depth int) error {
	data := node.RawData()
	var declaredSize uint64
	if proto, ok := node.(*merkledag.ProtoNode); ok {
		file, err := unixfs.FSNodeFromBytes(proto.Data())
		if err != nil || file.Type() != unixfs.TFile && file.Type() != unixfs.TRaw {
			return errNotAFile
		}
		data = file.Data()
		declaredSize = file.FileSize()
	}

	f.visited++
	size := max(declaredSize, uint64(len(f.content)+len(data)))
	if size > f.maxBytes || f.visited > maxBlocks || depth > maxDepth {
		return errTooLarge
	}
	f.content = append(f.content, data...)

	for _, link := range node.Links() {
		child, err := f.blocks.Get(ctx, link.Cid)
		if err != nil {
			return err
		}
		if err := f.read(ctx, child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
