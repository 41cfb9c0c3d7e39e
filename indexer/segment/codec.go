package segment

import (
	"encoding/binary"
	"slices"
	"sync"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

// compressor appends src to dst as one standard zstd frame, which any Parquet reader can read.
type compressor func(dst, src []byte) []byte

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithAllLitEntropyCompression(true),
		zstd.WithEncoderCRC(false),
		zstd.WithZeroFrames(true),
		zstd.WithWindowSize(2*pageSize),
	)
	if err != nil {
		panic(err) // Only a wrong option fails, and these are constant.
	}
	return encoder
})

// compressGeneral is zstd's fastest level, told to entropy-code even what has no matches.
func compressGeneral(dst, src []byte) []byte {
	return zstdEncoder().EncodeAll(src, dst)
}

// compressAmounts is for decimal numbers. Some columns of them are as good as
// random. Others are full of round sums and of the largest allowance, where a
// search for matches pays well. The end of the page shows which kind this is.
func compressAmounts(dst, src []byte) []byte {
	const sampleSize = 2 << 10
	sample := src[max(0, len(src)-sampleSize):]

	// The samples are compressed into the free room of dst, and then forgotten.
	dst = slices.Grow(dst, 2*sampleSize)
	withMatches := len(compressGeneral(dst, sample))
	withoutMatches := len(compressRandom(dst, sample))

	// A search takes three times as long, so it must save at least a fifth.
	if withMatches < withoutMatches-withoutMatches/5 {
		return compressGeneral(dst, src)
	}
	return compressRandom(dst, src)
}

// The parts of a zstd frame, from section 3.1.1 of RFC 8878.
const (
	frameMagic = 0xFD2FB528
	// singleSegment is the descriptor of a frame whose header has only a four-byte content size.
	singleSegment = 0b1010_0000

	lastBlock       = 1
	rawBlock        = 0 << 1
	compressedBlock = 2 << 1
	blockHeaderSize = 3

	// fourStreams heads Huffman-coded literals in four streams, with 18-bit sizes.
	fourStreams        = 0b1110
	literalsHeaderSize = 5
	// noSequences is the whole sequences section of a block that has no matches.
	noSequences = 0
)

var huffmanScratches = sync.Pool{New: func() any { return new(huff0.Scratch) }}

// compressRandom looks for no matches at all, which the zstd package has no
// setting for. Hashes and addresses, once their repeats are encoded away, are random
// hex. A search gains about a tenth of their size, and costs about a tenth of a
// replay's time. BenchmarkZstd compares the two.
func compressRandom(dst, src []byte) []byte {
	const blockSize = 64 << 10
	scratch := huffmanScratches.Get().(*huff0.Scratch)
	defer huffmanScratches.Put(scratch)

	dst = slices.Grow(dst, len(src)*5/8)
	dst = binary.LittleEndian.AppendUint32(dst, frameMagic)
	dst = append(dst, singleSegment)
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(src)))

	for len(src) > blockSize {
		dst = appendBlock(dst, src[:blockSize], 0, scratch)
		src = src[blockSize:]
	}
	return appendBlock(dst, src, lastBlock, scratch)
}

// appendBlock appends a block of Huffman-coded literals, or a raw one if that is no larger.
func appendBlock(dst, block []byte, flags int, scratch *huff0.Scratch) []byte {
	const shortestWorthCoding = 256
	var coded []byte
	if len(block) >= shortestWorthCoding {
		scratch.Reuse = huff0.ReusePolicyNone
		coded, _, _ = huff0.Compress4X(block, scratch) // It fails only where coding gains nothing.
	}

	codedSize := literalsHeaderSize + len(coded) + 1
	if coded == nil || codedSize >= len(block) {
		dst = appendLittleEndian(dst, uint64(flags|rawBlock|len(block)<<3), blockHeaderSize)
		return append(dst, block...)
	}

	dst = appendLittleEndian(dst, uint64(flags|compressedBlock|codedSize<<3), blockHeaderSize)
	dst = appendLittleEndian(dst, fourStreams|uint64(len(block))<<4|uint64(len(coded))<<22, literalsHeaderSize)
	dst = append(dst, coded...)
	return append(dst, noSequences)
}

// appendLittleEndian appends the lowest size bytes of a value.
func appendLittleEndian(dst []byte, value uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(dst, value)[:len(dst)+size]
}
