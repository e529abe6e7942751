package store

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheHeadIsReadWhilePagesAreStuck(t *testing.T) {
	s := migratedStore(t)
	var pages sync.WaitGroup
	defer pages.Wait()
	tx, err := s.pool.Begin(t.Context())
	require.NoError(t, err)
	defer func() { assert.NoError(t, tx.Rollback(t.Context())) }()
	_, err = tx.Exec(t.Context(), `LOCK TABLE links`)
	require.NoError(t, err)
	for range 3 * feedConns {
		pages.Go(func() {
			_, err := s.Changes(t.Context(), 0, 0)
			assert.NoError(t, err, "the head waited until the pages gave up")
		})
	}
	require.Eventually(t, func() bool { return s.feedPool.Stat().AcquiredConns() == feedConns }, time.Minute, time.Millisecond)
	_, err = s.Head(t.Context(), Head{})
	assert.NoError(t, err)
}
