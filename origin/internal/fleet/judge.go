package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"waypost/origin/internal/store"
	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/node"
)

// silence is how long an edge goes unheard before it counts as disconnected.
const silence = 5 * time.Second

// ErrChangeLost reports that the version being waited for is no longer in the database.
var ErrChangeLost = errors.New("a failover or a restore has undone the link's last change")

type presence int

const (
	connected presence = iota
	disconnected
	// unsure is an edge that has not had its time to report since reports could last not be recorded.
	unsure
)

func presenceOf(v *store.Survey, e *store.EdgeRecord) presence {
	switch {
	case !e.Leaving && v.Now.Sub(e.SeenAt) <= silence:
		return connected
	case v.Now.Sub(v.WatchedSince) < silence && e.SeenAt.Before(v.WatchedSince) && e.EnrolledAt.Before(v.WatchedSince):
		return unsure
	default:
		return disconnected
	}
}

// running returns those of an edge's boots that are or may be connected. There are several
// when processes share a token, and for a few seconds after a crash.
func running(v *store.Survey, boots []store.EdgeRecord) (found []store.EdgeRecord) {
	for i, e := range boots {
		// The last boot to leave stands for a successor that may not have been heard yet.
		if presenceOf(v, &e) != disconnected && (i == 0 || !e.Leaving) {
			found = append(found, e)
		}
	}
	return found
}

// hasApplied accepts only the current epoch. An edge still in an earlier one may hold
// copies of changes that the database has lost, and leaves it with its next page.
func hasApplied(v *store.Survey, e *store.EdgeRecord, change feed.Number) bool {
	return e.State != node.Rebuilding && e.AppliedEpoch == v.Head.Epoch &&
		change <= e.AppliedNumber && e.AppliedNumber <= v.Head.Number
}

// changesBehind counts every change for an edge that is not on this history.
func changesBehind(v *store.Survey, e *store.EdgeRecord) int64 {
	if e.AppliedEpoch != v.Head.Epoch && e.AppliedNumber > e.EpochEnd {
		return int64(v.Head.Number)
	}
	return int64(max(v.Head.Number-e.AppliedNumber, 0))
}

// Edge is an edge as the fleet's list shows it.
type Edge struct {
	store.EdgeRecord
	Connected     bool
	ChangesBehind int64
}

// Edges lists the edges. After a gap in recording, it gives the unheard their time to report.
func (f *Fleet) Edges(ctx context.Context) (edges []Edge, err error) {
	err = f.watch(ctx, silence, func(v store.Survey) (bool, error) {
		edges = make([]Edge, len(v.Edges))
		sure := true
		for i, boots := range v.Edges {
			e := boots[0]
			if live := running(&v, boots); len(live) > 0 {
				e = live[0]
			}
			p := presenceOf(&v, &e)
			sure = sure && p != unsure
			edges[i] = Edge{EdgeRecord: e, Connected: p == connected, ChangesBehind: changesBehind(&v, &e)}
		}
		return sure, nil
	})
	return edges, err
}

// Propagation names every edge once.
type Propagation struct {
	Applied, Pending, Disconnected, Revoked []string
}

// Propagation tells which edges have the link's present version, waiting up to wait for
// none to be pending.
func (f *Fleet) Propagation(ctx context.Context, key link.Key, wait time.Duration) (p Propagation, err error) {
	change, err := f.lastChange(ctx, key)
	if err != nil {
		return p, err
	}
	err = f.watch(ctx, wait, func(v store.Survey) (bool, error) {
		if v.Head.Epoch != change.Epoch {
			// In a new epoch the number may have been given to another change.
			now, err := f.lastChange(ctx, key)
			if err != nil {
				return false, err
			}
			if now.Number < change.Number {
				return false, ErrChangeLost
			}
			change = now
		}
		p = sortEdges(&v, change)
		return len(p.Pending) == 0, nil
	})
	return p, err
}

func (f *Fleet) lastChange(ctx context.Context, key link.Key) (feed.Position, error) {
	answer, err := f.store.Lookup(ctx, []link.Key{key})
	if err != nil {
		return feed.Position{}, err
	}
	if len(answer.Links) == 0 {
		return feed.Position{}, store.ErrNotFound
	}
	return feed.Position{Epoch: answer.Head.Epoch, Number: answer.Links[0].Number}, nil
}

func sortEdges(v *store.Survey, change feed.Position) Propagation {
	p := Propagation{Applied: []string{}, Pending: []string{}, Disconnected: []string{}, Revoked: v.Revoked}
	unproven := func(e store.EdgeRecord) bool {
		return presenceOf(v, &e) != connected || change.Epoch != v.Head.Epoch || !hasApplied(v, &e, change.Number)
	}
	for _, boots := range v.Edges {
		switch name, live := boots[0].Name, running(v, boots); {
		case len(live) == 0:
			p.Disconnected = append(p.Disconnected, name)
		case slices.ContainsFunc(live, unproven):
			p.Pending = append(p.Pending, name)
		default:
			p.Applied = append(p.Applied, name)
		}
	}
	return p
}
