package tapes

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Format is the version of the tape format.
const Format = 1

// Limits on what one record may expand to.
const (
	MaxHead = 16 << 20
	MaxBody = 96 << 20
)

// A record is three zstd frames: a skippable one that holds a frameHeader, the
// head, and the body. The header's layout is the same in every format version.
type frameHeader struct {
	Magic              [12]byte
	Format             uint32
	HeadSize, BodySize uint32 // compressed
	HeadLen, BodyLen   uint32 // expanded
	BodyHash           [sha256.Size]byte
	// Chain hashes the previous record's Chain, the fields above and the compressed head.
	Chain [sha256.Size]byte
	// CRC guards the sizes, so that damage cannot pass for a tape that was cut off.
	CRC uint32
}

const (
	headerSize  = 100
	chainOffset = 64
	crcOffset   = 96
)

var magic = [12]byte{0x5d, 0x2a, 0x4d, 0x18, headerSize - 8, 0, 0, 0, 'm', 'y', 'n', 'a'}

var (
	// ErrForeign means that a file is not a tape that this version can use.
	ErrForeign = errors.New("not a usable tape")
	// ErrDamaged means that a tape's bytes are not the ones that were written.
	ErrDamaged = errors.New("damaged tape")
)

// permanent marks an error that asking again cannot help.
type permanent struct{ error }

func (permanent) Permanent() bool { return true }
func (p permanent) Unwrap() error { return p.error }

func (h *frameHeader) bodyOffset() int64 { return headerSize + int64(h.HeadSize) }

func (h *frameHeader) size() int64 { return h.bodyOffset() + int64(h.BodySize) }

func (h *frameHeader) bytes() []byte {
	encoded, _ := binary.Append(nil, binary.LittleEndian, h) // All fields have a fixed size.
	return encoded
}

// link computes a record's Chain from its encoded header and its compressed head.
func link(previous [sha256.Size]byte, header, head []byte) [sha256.Size]byte {
	hash := sha256.New()
	hash.Write(previous[:])
	hash.Write(header[:chainOffset])
	hash.Write(head)
	return [sha256.Size]byte(hash.Sum(nil))
}

func checksum(header []byte) uint32 { return crc32.ChecksumIEEE(header[:crcOffset]) }

// parseHeader reads headerSize bytes. It spells out the offsets, since binary.Decode's reflection is slow on a long tape.
func parseHeader(data []byte) (frameHeader, error) {
	h := frameHeader{
		Magic:    [12]byte(data),
		Format:   binary.LittleEndian.Uint32(data[12:]),
		HeadSize: binary.LittleEndian.Uint32(data[16:]),
		BodySize: binary.LittleEndian.Uint32(data[20:]),
		HeadLen:  binary.LittleEndian.Uint32(data[24:]),
		BodyLen:  binary.LittleEndian.Uint32(data[28:]),
		BodyHash: [sha256.Size]byte(data[32:]),
		Chain:    [sha256.Size]byte(data[chainOffset:]),
		CRC:      binary.LittleEndian.Uint32(data[crcOffset:]),
	}

	switch {
	case h.Magic != magic || h.CRC != checksum(data):
		return h, errors.New("its header fails its checksum")
	case h.Format > Format:
		return h, fmt.Errorf("%w: it has format %d, and this mynah knows formats up to %d; upgrade mynah", ErrForeign, h.Format, Format)
	case h.HeadLen > MaxHead+1 || h.HeadSize > 2*MaxHead || h.BodyLen > MaxBody+1 || h.BodySize > 2*MaxBody:
		return h, fmt.Errorf("it is larger than the limit of %d MiB", MaxBody>>20)
	}
	return h, nil
}

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil,
			zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithAllLitEntropyCompression(true),
			zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(1<<20),
			zstd.WithEncoderConcurrency(min(4, runtime.GOMAXPROCS(0))),
		))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)))
	})
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// compress ends the text with a newline, so that `zstd -dc` prints lines.
// It may write that newline into the text's spare capacity.
func compress(dst, text []byte) (frame []byte, length uint32) {
	if len(text) == 0 {
		return dst, 0
	}
	return encoder().EncodeAll(append(text, '\n'), dst), uint32(len(text) + 1)
}

// expandSlack is the spare room that lets the decoder take its fast path.
const expandSlack = 64

// expand undoes compress, into dst if that has room.
func expand(dst, frame []byte, length uint32) ([]byte, error) {
	if length == 0 && len(frame) == 0 {
		return nil, nil
	}

	// The decoder never goes past the capacity, which bounds what a forged frame can take.
	room := int(length) + expandSlack
	dst = slices.Grow(dst[:0], room)
	text, err := decoder().DecodeAll(frame, dst[:0:room])
	if err != nil || len(text) != int(length) || !bytes.HasSuffix(text, []byte("\n")) {
		return nil, errors.New("it does not expand to its stated length")
	}
	return dst[:length-1], nil
}
