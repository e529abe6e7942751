package codes

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const testKey = "0123456789abcdef0123456789abcdef"

// generatorFrom returns a generator that is given first and then the blocks after it.
func generatorFrom(t testing.TB, key string, first Block) *Generator {
	t.Helper()
	g, err := NewGenerator([]byte(key), func(context.Context) (Block, error) {
		block := first
		first.Index++
		return block, nil
	})
	require.NoError(t, err)
	return g
}

func take(t *testing.T, g *Generator, n int) []string {
	codes := make([]string, n)
	for i := range codes {
		var err error
		codes[i], err = g.Next(t.Context())
		assert.NoError(t, err)
	}
	return codes
}

// If this fails, installations that upgrade will generate codes that they have already issued.
func TestThePermutationNeverChanges(t *testing.T) {
	assert.Equal(t, "ADy77u6 AwERVvz A10PJ6R AiKj12u AbZQaQM ABpjmDp A4Zl8l8 As5w7Ow", strings.Join(take(t, generatorFrom(t, testKey, Block{'A', 0}), 8), " "))
	assert.Equal(t, "7MAg8Hp 7YgzxQY 7slzmM1 7hBnZDY 7qxTfGd 74Dizjk 7LTb3hu 74ISvy4", strings.Join(take(t, generatorFrom(t, testKey, Block{'7', BlocksPerPrefix - 1}), 8), " "))
}

func TestKeyAndPrefixEachChangeTheOrder(t *testing.T) {
	tail := func(key string, prefix byte) string {
		return take(t, generatorFrom(t, key, Block{prefix, 0}), 1)[0][1:]
	}
	assert.NotEqual(t, tail(testKey, 'A'), tail(testKey, 'B'))
	assert.NotEqual(t, tail(testKey, 'A'), tail(strings.ToUpper(testKey), 'A'))
}

func TestConcurrentCodesAreDistinctAndNeverAnAlias(t *testing.T) {
	g := generatorFrom(t, testKey, Block{'a', 5})
	var (
		results [8][]string
		running sync.WaitGroup
	)
	for i := range results {
		running.Go(func() { results[i] = take(t, g, BlockSize) })
	}
	running.Wait()
	seen := make(map[string]bool)
	for _, codes := range results {
		for _, code := range codes {
			require.True(t, len(code) == Length && code[0] == 'a' && strings.Trim(code, Alphabet) == "", code)
			require.NotEqual(t, strings.ToLower(code), code)
			seen[code] = true
		}
	}
	assert.Len(t, seen, len(results)*BlockSize)
}

func TestABlockIsUsedUpBeforeTheNextAndAFailedClaimIsRetried(t *testing.T) {
	away, claims := errors.New("database away"), int32(0)
	g, err := NewGenerator([]byte(testKey), func(context.Context) (Block, error) {
		if claims++; claims == 2 {
			return Block{}, away
		}
		return Block{'A', claims}, nil
	})
	require.NoError(t, err)
	take(t, g, BlockSize)
	assert.EqualValues(t, 1, claims)
	_, err = g.Next(t.Context())
	require.ErrorIs(t, err, away)
	take(t, g, 1)
}

func TestAWaiterCanLeaveWhileAClaimIsStuck(t *testing.T) {
	stuck, release := make(chan struct{}), make(chan struct{})
	g, err := NewGenerator([]byte(testKey), func(context.Context) (Block, error) {
		close(stuck)
		<-release
		return Block{'A', 0}, nil
	})
	require.NoError(t, err)
	var first sync.WaitGroup
	first.Go(func() { take(t, g, 1) })
	<-stuck
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = g.Next(ctx)
	assert.ErrorIs(t, err, context.Canceled)
	close(release)
	first.Wait()
}

func TestBadKeysAndBlocksAreRefused(t *testing.T) {
	_, err := NewGenerator(make([]byte, 16), nil)
	assert.ErrorContains(t, err, "needs 32")
	for _, block := range []Block{{'A', -1}, {'A', BlocksPerPrefix}, {'-', 0}} {
		_, err := generatorFrom(t, testKey, block).Next(t.Context())
		assert.ErrorContains(t, err, "there is no block")
	}
}

func TestAlias(t *testing.T) {
	longest := strings.Repeat("a", 64)
	for raw, want := range map[string]string{"menu": "menu", "Spring-Sale_30": "spring-sale_30", "7": "7", "--": "--", longest: longest} {
		got, err := Alias(raw)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for raw, reason := range map[string]string{
		"": "1 to 64", longest + "a": "1 to 64",
		"a?b": "'?'", "/": "'/'", " ": "' '", "a.b": "'.'", "café": "'é'", "\u212a": "use only", "a\x00": "use only", "\xff": "use only",
		"-": "reserved", "robots.txt": "reserved", "Favicon.ico": "reserved", ".well-known": "reserved",
	} {
		_, err := Alias(raw)
		assert.ErrorContains(t, err, reason, "%q", raw)
	}
}

func BenchmarkNext(b *testing.B) {
	g := generatorFrom(b, testKey, Block{'A', 0})
	for b.Loop() {
		if _, err := g.Next(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
