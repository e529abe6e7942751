package load

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDistributions(t *testing.T) {
	const links, draws = 10, 200_000
	for distribution, weight := range map[Distribution]func(rank float64) float64{
		Zipf:    func(rank float64) float64 { return 1 / rank },
		Uniform: func(float64) float64 { return 1 },
	} {
		v := newVisitor(&Config{Links: make([]Link, links), Distribution: distribution, Seed: 1}, 0)
		var counts [links]float64
		for range draws {
			counts[v.pick()]++
		}
		var total float64
		for i := range links {
			total += weight(float64(i + 1))
		}
		for i, count := range counts {
			assert.InEpsilon(t, draws*weight(float64(i+1))/total, count, 0.04, "%s, rank %d", distribution, i+1)
		}
	}
}

func TestTheSeedFixesTheOrder(t *testing.T) {
	picks := func(seed uint64) (picked [20]int) {
		v := newVisitor(&Config{Links: make([]Link, 1000), Distribution: Zipf, Seed: seed}, 0)
		for i := range picked {
			picked[i] = v.pick()
		}
		return picked
	}
	first := picks(1)
	assert.Equal(t, first, picks(1))
	assert.NotEqual(t, first, picks(2))
}

func TestAnswerCutAtEveryByte(t *testing.T) {
	data := []byte("HTTP/1.1 302 Found\r\nlocation: https://example.com/a\r\nConnection: Close\r\nContent-Length: 2\r\n\r\nhi")
	for cut := range len(data) {
		_, whole, err := parseAnswer(data[:cut])
		require.NoError(t, err)
		require.False(t, whole, "cut at %d", cut)
	}
	a, whole, err := parseAnswer(data)
	require.NoError(t, err)
	assert.True(t, whole)
	assert.Equal(t, answer{status: 302, location: []byte("https://example.com/a"), closing: true}, a)
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _, _ = parseAnswer(data) }))
}

func TestBadAnswers(t *testing.T) {
	for data, want := range map[string]error{
		"hello\r\n\r\n": errMalformed,
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n": errMalformed,
		"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\nx":         errSurplus,
		"HTTP/1.1 200 OK\r\nContent-Length: 65536\r\n\r\n":      errTooLarge,
		strings.Repeat("x", maxAnswerBytes):                     errTooLarge,
	} {
		_, _, err := parseAnswer([]byte(data))
		assert.ErrorIs(t, err, want)
	}
}

// Literal addresses are only parsed here; nothing is sent to them.
func TestOnlyLoopbackByDefault(t *testing.T) {
	for _, addr := range []string{"127.0.0.1:80", "[::1]:80"} {
		_, err := resolve(addr, false)
		assert.NoError(t, err)
	}
	_, err := resolve("192.0.2.1:80", false)
	assert.ErrorIs(t, err, ErrNotLoopback)
	_, err = resolve("192.0.2.1:80", true)
	assert.NoError(t, err)
	_, err = resolve(":80", true)
	assert.ErrorContains(t, err, "no host")
}
