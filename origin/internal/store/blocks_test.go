package store

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"waypost/origin/internal/codes"
)

// claimBlocks claims n blocks at once and returns how many fell under each prefix.
func claimBlocks(t *testing.T, s *Store, n int) map[string]int {
	var claiming sync.WaitGroup
	blocks := make([]codes.Block, n)
	for i := range blocks {
		claiming.Go(func() {
			var err error
			blocks[i], err = s.ClaimBlock(t.Context())
			assert.NoError(t, err)
		})
	}
	claiming.Wait()
	seen, prefixes := make(map[codes.Block]bool), make(map[string]int)
	for _, block := range blocks {
		assert.False(t, seen[block], "claimed twice")
		seen[block] = true
		prefixes[string(block.Prefix)]++
	}
	return prefixes
}

func TestBlocksComeAtRandomFromEightPrefixes(t *testing.T) {
	s := migratedStore(t)
	prefixes := claimBlocks(t, s, 40)
	assert.Greater(t, len(prefixes), 1)
	for prefix := range prefixes {
		assert.Contains(t, "ABCDEFGH", prefix)
	}
	var claimed, spread int
	require.NoError(t, s.pool.QueryRow(t.Context(),
		`SELECT (SELECT sum(claimed) FROM code_prefixes), max(block) - min(block) FROM code_blocks`).Scan(&claimed, &spread))
	assert.Equal(t, 40, claimed)
	assert.Greater(t, spread, codes.BlocksPerPrefix/4)
}

func TestPrefixesAreTakenOneByOneUntilNoneIsLeft(t *testing.T) {
	s := migratedStore(t)
	fill := func() {
		_, err := s.pool.Exec(t.Context(), `UPDATE code_prefixes SET claimed = $1`, blocksPerPrefix)
		require.NoError(t, err)
	}
	for _, next := range strings.Split(codes.Alphabet[8:], "") {
		fill()
		require.Equal(t, map[string]int{next: 3}, claimBlocks(t, s, 3))
	}
	fill()
	_, err := s.ClaimBlock(t.Context())
	assert.ErrorIs(t, err, ErrCodesUsedUp)
}
