package wire_test

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"waypost/shared/wire"
)

// TestMain fixes the seed of the property tests; -rapid.seed still overrides it.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestFieldsRoundTripAndFailWhenCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, text := rapid.Int64().Draw(t, "n"), string(rapid.SliceOf(rapid.Byte()).Draw(t, "text"))
		data := string(wire.AppendText(wire.AppendInt(nil, n), text))
		in := wire.NewReader(data)
		require.Equal(t, n, in.Int())
		require.Equal(t, text, in.Text())
		require.NoError(t, in.Err())

		for cut := range len(data) {
			in := wire.NewReader(data[:cut])
			in.Int()
			require.Empty(t, in.Text())
			require.ErrorIs(t, in.Err(), wire.ErrMalformed)
		}
	})
}

func TestMalformedText(t *testing.T) {
	for name, data := range map[string]string{
		"longer than the input": "\x05abc",
		"negative length":       string(wire.AppendInt(nil, -1)) + "abc",
		"length past 64 bits":   "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
		"bytes left over":       "\x01ab",
	} {
		in := wire.NewReader(data)
		in.Text()
		assert.ErrorIs(t, in.Err(), wire.ErrMalformed, name)
	}
}

func TestReadsAfterAFailureAreZero(t *testing.T) {
	in := wire.NewReader("\x07\x01a")
	in.Fail()
	assert.Zero(t, in.Int())
	assert.Empty(t, in.Text())
	assert.False(t, in.More())
	assert.ErrorIs(t, in.Err(), wire.ErrMalformed)
}

func TestTheLargestBodyFitsAnEnvelope(t *testing.T) {
	noise := make([]byte, wire.MaxBody-3) // its length takes three bytes
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	body := wire.AppendText(nil, noise)
	require.Len(t, body, wire.MaxBody)
	envelope := wire.Seal(1, body)
	assert.LessOrEqual(t, len(envelope), wire.MaxEnvelope)
	in, err := wire.Open(1, envelope)
	require.NoError(t, err)
	assert.True(t, bytes.Equal(noise, []byte(in.Text())))
}

func TestAnEmptyBodyRoundTrips(t *testing.T) {
	in, err := wire.Open(1, wire.Seal(1, nil))
	require.NoError(t, err)
	assert.False(t, in.More())
}

func TestOpenRefuses(t *testing.T) {
	envelope := wire.Seal(1, []byte("a body"))
	_, err := wire.Open(2, envelope)
	assert.ErrorIs(t, err, wire.ErrVersion)

	for cut := range len(envelope) {
		_, err := wire.Open(1, envelope[:cut])
		assert.ErrorIs(t, err, wire.ErrMalformed, "cut at %d", cut)
	}
	_, err = wire.Open(1, bytes.Replace(envelope, []byte("body"), []byte("bodY"), 1))
	assert.ErrorIs(t, err, wire.ErrMalformed, "a changed byte")

	_, err = wire.Open(1, wire.Seal(1, make([]byte, wire.MaxBody+1)))
	assert.ErrorIs(t, err, wire.ErrMalformed, "a body past the limit")

	full := wire.Seal(1, make([]byte, wire.MaxBody))
	_, err = wire.Open(1, append(full, full[1:]...))
	assert.ErrorIs(t, err, wire.ErrMalformed, "frames that pass the limit together")
}

func FuzzOpen(f *testing.F) {
	f.Add(wire.Seal(1, wire.AppendText(nil, "text")))
	f.Fuzz(func(t *testing.T, envelope []byte) {
		in, err := wire.Open(1, envelope)
		if err != nil {
			require.False(t, in.More())
		}
		for size := 0; in.More(); {
			size += len(in.Text())
			require.LessOrEqual(t, size, wire.MaxBody)
		}
	})
}
