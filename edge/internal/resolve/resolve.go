// Package resolve finds the link that a request names, or establishes that there is none.
package resolve

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"waypost/edge/internal/follow"
	"waypost/edge/internal/mirror"
	"waypost/shared/feed"
	"waypost/shared/link"
)

// maxWaiting caps the misses that wait for the origin at one time.
const maxWaiting = 16384

var errBusy = errors.New("too many requests are waiting for the origin")

// Tier is where a link was found.
type Tier int

// The tiers, nearest first after Nowhere.
const (
	Nowhere Tier = iota
	Cache
	Replica
	TierCount
)

func (t Tier) String() string { return [TierCount]string{"none", "cache", "replica"}[t] }

// Resolver is safe for concurrent use.
type Resolver struct {
	mirror   *mirror.Mirror
	follower *follow.Follower
	waiting  *semaphore.Weighted
	shed     prometheus.Counter
}

// New returns a resolver over m, which f keeps current.
func New(m *mirror.Mirror, f *follow.Follower, reg prometheus.Registerer) *Resolver {
	return &Resolver{mirror: m, follower: f, waiting: semaphore.NewWeighted(maxWaiting),
		shed: promauto.With(reg).NewCounter(prometheus.CounterOpts{
			Name: "waypost_edge_misses_shed_total", Help: "Misses answered 503 because too many were waiting for the origin.",
		}),
	}
}

// Cached fills row if the exact code is in memory. It neither allocates nor waits.
func (r *Resolver) Cached(host, code string, row *feed.Row) bool {
	domain, ok := r.mirror.Domain(host)
	return ok && r.mirror.Cached(link.Key{Domain: domain, Code: code}, row)
}

// Resolve fills row with the link for code on host. Nowhere with no error means that
// there is no such link; an error means that the edge cannot know.
func (r *Resolver) Resolve(ctx context.Context, host, code string, row *feed.Row) (Tier, error) {
	if tier, err := r.Held(host, code, row); tier != Nowhere || err != nil {
		return tier, err
	}
	spellings := link.Spellings(code)
	if len(spellings) == 0 {
		return Nowhere, nil
	}

	// The exact code may have been created a moment ago, so neither a 404 nor another
	// spelling is safe before the origin has been heard. With the origin out of reach,
	// another spelling in a whole replica is still the best answer there is.
	unconfirmed := r.confirm(ctx)
	if unconfirmed != nil && (!r.mirror.Status().CaughtUp() || r.mirror.Rebuilding()) {
		return Nowhere, unconfirmed
	}
	for _, spelling := range spellings {
		if tier, err := r.Held(host, spelling, row); tier != Nowhere || err != nil {
			return tier, err
		}
	}
	return Nowhere, unconfirmed
}

// Held fills row if the exact code is in memory or on disk. It calls nobody.
func (r *Resolver) Held(host, code string, row *feed.Row) (Tier, error) {
	domain, ok := r.mirror.Domain(host)
	if !ok {
		return Nowhere, nil
	}
	key := link.Key{Domain: domain, Code: code}
	if r.mirror.Cached(key, row) {
		return Cache, nil
	}
	if found, err := r.mirror.Read(key, row); !found {
		return Nowhere, err
	}
	return Replica, nil
}

func (r *Resolver) confirm(ctx context.Context) error {
	if !r.waiting.TryAcquire(1) {
		r.shed.Inc()
		return errBusy
	}
	defer r.waiting.Release(1)
	return r.follower.Confirm(ctx)
}
