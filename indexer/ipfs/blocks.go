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
	reader, err := car.NewBlockReader(bytes.NewReader(data), car.WithTrustedCAR(true)) // Get checks those that are used
	for err == nil && len(set.blocks) < 4*maxBlocks {
		var block blocks.Block
		if block, err = reader.Next(); err == nil {
			set.blocks[string(block.Cid().Hash())] = block.RawData()
		}
	}
	return set
}

var (
	errUnproven = errors.New("a block is missing or does not match its hash")
	errNotAFile = errors.New("not a UnixFS file")
	errTooLarge = errors.New("too large")
)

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
	node, err := s.Get(ctx, name.root)
	for _, segment := range name.path() {
		var dir unixfsio.Directory
		if err == nil {
			dir, err = unixfsio.NewDirectoryFromNode(s, node)
		}
		if err == nil {
			node, err = dir.Find(ctx, segment)
		}
	}
	f := fileReader{blockSet: s, maxBytes: maxBytes}
	if err == nil {
		err = f.read(ctx, node, 0)
	}
	switch {
	case err == nil:
		return proven(f.content), nil
	case errors.Is(err, errUnproven):
		return Document{}, err
	case errors.Is(err, errTooLarge):
		return tooLarge, nil
	case errors.Is(err, fs.ErrNotExist):
		return malformed("the path does not exist"), nil
	}
	return malformed(errNotAFile.Error()), nil
}

type fileReader struct {
	blockSet
	maxBytes uint64
	content  []byte
	visited  int
}

func (f *fileReader) read(ctx context.Context, node format.Node, depth int) error {
	data, declared := node.RawData(), uint64(0)
	if proto, ok := node.(*merkledag.ProtoNode); ok {
		file, err := unixfs.FSNodeFromBytes(proto.Data())
		if err != nil || file.Type() != unixfs.TFile && file.Type() != unixfs.TRaw {
			return errNotAFile
		}
		data, declared = file.Data(), file.FileSize()
	}
	if f.visited++; max(declared, uint64(len(f.content)+len(data))) > f.maxBytes || f.visited > maxBlocks || depth > maxDepth {
		return errTooLarge
	}
	f.content = append(f.content, data...)
	for _, link := range node.Links() {
		child, err := f.Get(ctx, link.Cid)
		if err == nil {
			err = f.read(ctx, child, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
