package model

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/feedtest"
	"waypost/edge/internal/fetch"
	"waypost/edge/internal/mirror"
	"waypost/edge/internal/resolve"
	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/node"
)

const (
	// A row takes about 50 bytes of a budget.
	roomForAll = 1 << 20
	maxDepth   = 2

	lateDomain link.DomainID = 2
	lateHost                 = "late.example.com"
)

var (
	errOutage  = errors.New("the origin is away")
	errTimeout = errors.New("the origin took too long")
	errLoading = errors.New("the replica is being loaded")
)

// world is one run: an origin, a bus, a Redis and the edge under test.
type world struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	seen   map[string]int
	trace  []string

	events []event
	// interleave is the chance, in percent, that events happen while a call is out.
	interleave     int
	depth          int
	duringNextCall func()
	keys           []link.Key
	// dwell is the chance that an event concerns focus, as the last one did.
	dwell int
	focus link.Key

	origin  *feedtest.Log
	outage  bool
	backups []backup
	// published is the replicator's position, and bus the pages that may still arrive.
	published feed.Number
	bus       []*feed.Page
	redis     map[link.Key][]feed.Copy

	dir                  string
	budget               int64
	mirror               *mirror.Mirror
	resolver             *resolve.Resolver
	advancing, refilling bool

	oracle
}

type backup struct {
	feedtest.Snapshot
	changes int
}

func run(t *testing.T, dir string, seed uint64, seen map[string]int) {
	w := &world{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 1)), seen: seen, dir: filepath.Join(dir, "replicas"),
		origin: feedtest.New(seed), redis: map[link.Key][]feed.Copy{},
	}
	w.oracle = oracle{history: []*version{{}}, epochs: map[feed.Epoch][]*version{}, served: map[link.Key]*version{}}
	w.keys = []link.Key{feedtest.Key("a"), feedtest.Key("A"), {Domain: lateDomain, Code: "a"}}
	for _, code := range "bBcCdefghi"[:w.random.IntN(11)] {
		w.keys = append(w.keys, feedtest.Key(string(code)))
	}
	w.events, w.interleave, w.dwell = w.mix(), pick(w, 0, 15, 40), pick(w, 0, 50, 80)
	w.takeBackup()
	w.limitPages()
	for range w.random.IntN(40) {
		pick(w, w.write, w.write, w.publish, w.warmRedis)()
	}

	w.open()
	defer func() { require.NoError(t, errors.Join(w.mirror.Close(), os.RemoveAll(w.dir))) }()
	for range steps {
		w.step()
	}
	w.converge()
}

func (w *world) open() {
	w.budget = pick[int64](w, 30, 70, 150, 300, 500, roomForAll, roomForAll)
	w.note("start with a budget of %d", w.budget)
	m, err := mirror.Open(w.dir, 1<<14, w.budget, slog.New(slog.DiscardHandler))
	require.NoError(w.t, err)
	w.mirror, w.resolver = m, resolve.New(m, w, w, nil)
}

func pick[T any](w *world, among ...T) T { return among[w.random.IntN(len(among))] }

// key favours the link that was touched last, since breaches need many things to befall one link.
func (w *world) key() link.Key {
	if w.focus.Code == "" || !w.chance(w.dwell) {
		w.focus = pick(w, w.keys...)
	}
	return w.focus
}

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *world) note(format string, args ...any) {
	w.trace = append(w.trace, strings.Repeat("    ", w.depth)+fmt.Sprintf(format, args...))
}

// meanwhile lets other things happen while a call is out.
func (w *world) meanwhile() {
	if happen := w.duringNextCall; happen != nil {
		w.duringNextCall = nil
		happen()
	}
	if w.depth == maxDepth || !w.chance(w.interleave) {
		return
	}
	w.depth++
	for range 1 + w.random.IntN(6) {
		w.step()
	}
	w.depth--
}

// Welcome implements mirror.Source.
func (w *world) Welcome(ctx context.Context) (node.Welcome, error) {
	welcome, err := w.origin.Welcome(ctx)
	if w.chance(20) {
		welcome.LinkBytes = 0 // the estimate may be far too low
	}
	w.meanwhile()
	return welcome, err
}

// Changes implements mirror.Source.
func (w *world) Changes(ctx context.Context, q node.ChangesQuery) (*feed.Page, error) {
	page, err := w.origin.Changes(ctx, q)
	if err == nil {
		w.note("origin reads %s", describe(page))
	}
	if q.After.Number == node.Latest {
		w.seen["sparse start"]++
	}
	w.meanwhile()
	return page, err
}

// Lookup implements fetch.Origin.
func (w *world) Lookup(ctx context.Context, keys []link.Key) (*feed.Lookup, error) {
	answer, err := w.origin.Lookup(ctx, keys)
	w.note("origin looks up %v: %v", keys, err)
	w.meanwhile()
	return answer, err
}

// Get implements fetch.POP, with any copy that was ever stored, whatever its epoch.
func (w *world) Get(_ context.Context, _ feed.Epoch, keys []link.Key) (hits []feed.Copy) {
	for _, key := range keys {
		if copies := w.redis[key]; len(copies) > 0 && w.chance(80) {
			hit := pick(w, pick(w, copies...), copies[len(copies)-1])
			w.note("Redis has %v@%d, read at %v", key, hit.Number, hit.ReadAt)
			hits = append(hits, hit)
		}
	}
	w.meanwhile()
	return hits
}

// Put implements fetch.POP.
func (w *world) Put(copies []feed.Copy) {
	for _, c := range copies {
		w.redis[c.Key] = append(w.redis[c.Key], c)
	}
}

func (w *world) load(keys []link.Key) ([]link.Key, error) {
	return fetch.Loader{Mirror: w.mirror, Origin: w, POP: w}.Load(w.t.Context(), keys)
}

// Fetch implements resolve.Fetcher.
func (w *world) Fetch(_ context.Context, key link.Key) (bool, error) {
	batch := []link.Key{key}
	if other := w.key(); other != key && w.chance(30) {
		batch = []link.Key{other, key}
	}
	fromOrigin, err := w.load(batch)
	if !slices.Contains(fromOrigin, key) {
		err = nil
	}
	w.meanwhile()
	return slices.Contains(fromOrigin, key), err
}

// Confirm implements resolve.Confirmer, as the follower does.
func (w *world) Confirm(context.Context) error {
	if !w.mirror.Status().Loaded || w.mirror.Rebuilding() {
		w.troubles++
		return errLoading
	}
	err := w.catchUp()
	if err != nil {
		w.troubles++
	}
	w.meanwhile()
	if err != nil && w.mirror.Status().Complete() && !w.mirror.Rebuilding() {
		w.guesses++
	}
	return err
}

func (w *world) catchUp() error {
	for range 1000 {
		if caughtUp, err := w.advance(); caughtUp || err != nil {
			return err
		}
	}
	w.breach("convergence", "the replica never catches up")
	return errTimeout
}

func (w *world) advance() (bool, error) {
	if w.advancing {
		return false, errTimeout
	}
	w.advancing = true
	asked, wasRebuilding := w.now(), w.mirror.Rebuilding()
	caughtUp, err := w.mirror.Advance(w.t.Context(), w)
	w.advancing = false
	w.note("advanced: caught up %t, %v, %s", caughtUp, err, w.mirror.State())
	if caughtUp {
		w.confirmed = asked
	}
	if caughtUp && wasRebuilding {
		w.seen["swap"]++
	}
	return caughtUp, err
}

func describe(page *feed.Page) string {
	text := fmt.Sprintf("(%d, %d] of %d in epoch %d:", page.From, page.To, page.Head, page.Epoch)
	for _, row := range page.Links {
		text += fmt.Sprintf(" %v@%d", row.Key, row.Number)
	}
	return text
}
