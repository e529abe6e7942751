package wire

import (
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// MaxBody is the most that an envelope holds before compression. It keeps every
// envelope inside one NATS message (1 MiB) and bounds what Open allocates.
const MaxBody = 960 << 10

// MaxEnvelope is the largest envelope that Seal makes from MaxBody bytes.
const MaxEnvelope = MaxBody + 1<<10

// ErrVersion reports data in a format version that this binary does not know.
var ErrVersion = errors.New("unknown format version")

// The options are constant and valid, so the constructors cannot fail.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
			zstd.WithWindowSize(256<<10), zstd.WithEncoderConcurrency(2), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxBody))
		return d
	})
)

// Seal returns the version byte followed by body as one checksummed zstd frame.
func Seal(version byte, body []byte) []byte {
	return encoder().EncodeAll(body, []byte{version})
}

// Open reverses Seal.
func Open(version byte, envelope []byte) (Reader, error) {
	if len(envelope) < 2 {
		return Reader{}, ErrMalformed
	}
	if envelope[0] != version {
		return Reader{}, fmt.Errorf("%w %d: this binary reads version %d; upgrade Waypost", ErrVersion, envelope[0], version)
	}
	body, err := decoder().DecodeAll(envelope[1:], nil)
	if err != nil {
		return Reader{}, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return NewReader(string(body)), nil
}
