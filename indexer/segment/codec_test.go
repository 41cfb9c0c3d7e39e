package segment

import (
	"bytes"
	"math/rand/v2"
	"os/exec"
	"testing"

	parquetzstd "github.com/parquet-go/parquet-go/compress/zstd"

	. "github.com/mynah-indexer/mynah/harness/testkit"
)

func TestLiteralFramesAreReadByTheReferenceZstd(t *testing.T) {
	zstd := Program(t, "zstd")
	random := rand.New(rand.NewPCG(1, 2))
	var frames, want []byte
	for _, size := range []int{0, 1, 255, 256, 257, 1023, 1024, 16383, 16384, 65535, 65536, 65537, 300_000} {
		for _, alphabet := range []int{1, 2, 16, 200, 256} {
			page := make([]byte, size)
			for i := range page {
				page[i] = byte(random.IntN(alphabet))
			}
			frame := compressRandom(nil, page)
			if !bytes.Equal(Must(new(parquetzstd.Codec).Decode(nil, frame))(t), page) || alphabet == 16 && size > 1024 && len(frame) > size*51/100 {
				t.Errorf("%d bytes of %d values gave %d, or came back changed", size, alphabet, len(frame))
			}
			frames, want = append(frames, frame...), append(want, page...)
		}
	}
	cmd := exec.CommandContext(t.Context(), zstd, "-dc")
	cmd.Stdin = bytes.NewReader(frames)
	if !bytes.Equal(Must(cmd.Output())(t), want) {
		t.Error("zstd reads other bytes")
	}
}
