package segment

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"
)

// Both codecs write standard zstd, and leave reading to parquet-go's own.

// fastZstd is zstd's fastest level, told to entropy-code even what has no matches.
type fastZstd struct{ parquetzstd.Codec }

var fastEncoder = sync.OnceValues(func() (*zstd.Encoder, error) {
	return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true), zstd.WithWindowSize(2*pageSize))
})

func (*fastZstd) Encode(dst, src []byte) ([]byte, error) {
	encoder, err := fastEncoder()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(src, dst[:0]), nil
}

// literalZstd looks for no matches at all. Hashes and addresses, once their
// repeats are encoded away, are random hex: a search finds only short chance
// matches, which cost three times the time and make the result larger.
type literalZstd struct{ parquetzstd.Codec }

var huffman = sync.Pool{New: func() any { return new(huff0.Scratch) }}

// Encode writes a frame whose blocks hold Huffman-coded literals and no
// sequences (RFC 8878, section 3.1.1), which the library has no setting for.
func (*literalZstd) Encode(dst, src []byte) ([]byte, error) {
	const (
		blockSize, shortest = 64 << 10, 256
		singleSegment       = 0b1010_0000 // and a four-byte content size
		rawBlock            = 0 << 1
		compressedBlock     = 2 << 1
		fourStreams         = 0b1110 // of compressed literals, with 18-bit sizes
	)
	le := binary.LittleEndian
	scratch := huffman.Get().(*huff0.Scratch)
	defer huffman.Put(scratch)
	dst = le.AppendUint32(append(le.AppendUint32(slices.Grow(dst[:0], len(src)*5/8), 0xFD2FB528), singleSegment), uint32(len(src)))
	for last := 0; last == 0; {
		block := src[:min(len(src), blockSize)]
		if src = src[len(block):]; len(src) == 0 {
			last = 1
		}
		var coded []byte
		if len(block) >= shortest {
			scratch.Reuse = huff0.ReusePolicyNone
			coded, _, _ = huff0.Compress4X(block, scratch) // it fails only where coding gains nothing
		}
		if coded == nil || len(coded)+6 >= len(block) {
			dst = le.AppendUint32(dst, uint32(last|rawBlock|len(block)<<3))[:len(dst)+3]
			dst = append(dst, block...)
			continue
		}
		dst = le.AppendUint32(dst, uint32(last|compressedBlock|(5+len(coded)+1)<<3))[:len(dst)+3]
		dst = le.AppendUint64(dst, fourStreams|uint64(len(block))<<4|uint64(len(coded))<<22)[:len(dst)+5]
		dst = append(append(dst, coded...), 0)
	}
	return dst, nil
}

var (
	generalCodec = &fastZstd{}
	randomCodec  = &literalZstd{}
)
