package directory

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"waypost/origin/internal/store"
	"waypost/shared/pace"
)

const (
	// keyLife is how long a revoked key can go on working.
	keyLife       = 5 * time.Second
	maxWantedKeys = 4096
)

// ErrBusy reports a key that was not checked because too many others are waiting.
var ErrBusy = errors.New("too many API keys are waiting to be checked")

// Keys caches valid API keys. All others are looked up together in paced queries, so
// a flood of wrong keys neither loads Postgres nor locks a right one out.
type Keys struct {
	store  *store.Store
	lookup *pace.Shared[map[store.Hash]store.APIKey]

	mu    sync.RWMutex
	valid map[store.Hash]cachedKey
	// wanted counts the waiters for each hash. They remove it themselves, so it is in
	// whichever query they end up waiting for.
	wanted map[store.Hash]int
}

type cachedKey struct {
	store.APIKey
	until time.Time
}

func newKeys(st *store.Store) *Keys {
	k := &Keys{store: st, valid: map[store.Hash]cachedKey{}, wanted: map[store.Hash]int{}}
	k.lookup = pace.NewShared(lookupSpacing, k.readWanted)
	return k
}

// Key returns what an API key may do, if it is one.
func (k *Keys) Key(ctx context.Context, secret string) (store.APIKey, bool, error) {
	if secret == "" {
		return store.APIKey{}, false, nil
	}
	hash := store.HashSecret(secret)
	k.mu.RLock()
	cached := k.valid[hash]
	k.mu.RUnlock()
	if time.Now().Before(cached.until) {
		return cached.APIKey, true, nil
	}

	if !k.want(hash, cached != cachedKey{}) {
		return store.APIKey{}, false, ErrBusy
	}
	defer k.unwant(hash)
	ctx, cancel := context.WithTimeout(ctx, store.CallTimeout)
	defer cancel()
	found, err := k.lookup.Wait(ctx)
	key, ok := found[hash]
	return key, ok, err
}

// want reports whether there was room. There always is for a key that was lately valid.
func (k *Keys) want(hash store.Hash, wasValid bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.wanted) >= maxWantedKeys && !wasValid {
		return false
	}
	k.wanted[hash]++
	return true
}

func (k *Keys) unwant(hash store.Hash) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.wanted[hash]--; k.wanted[hash] == 0 {
		delete(k.wanted, hash)
	}
}

func (k *Keys) readWanted(ctx context.Context) (map[store.Hash]store.APIKey, error) {
	k.mu.RLock()
	hashes := slices.Collect(maps.Keys(k.wanted))
	k.mu.RUnlock()
	until := time.Now().Add(keyLife)
	found, err := k.store.APIKeys(ctx, hashes)

	k.mu.Lock()
	defer k.mu.Unlock()
	for hash, key := range found {
		k.valid[hash] = cachedKey{key, until}
	}
	return found, err
}

func (k *Keys) forgetExpired() {
	old := time.Now().Add(-time.Minute)
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.valid, func(_ store.Hash, key cachedKey) bool { return key.until.Before(old) })
}
