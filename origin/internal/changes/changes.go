// Package changes serves the change feed, sharing reads between the nodes that ask.
package changes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"

	"waypost/origin/internal/store"
	"waypost/shared/feed"
	"waypost/shared/node"
	"waypost/shared/pace"
)

// headSpacing bounds the rate of head reads, however many edges there are.
const headSpacing = 2 * time.Millisecond

// errEpochMoved means that a page and the history read before it do not belong together.
var errEpochMoved = errors.New("the epoch changed during the read")

// Reader answers ChangesQuery.
type Reader struct {
	store *store.Store
	head  *pace.Shared[store.Head]
	pages singleflight.Group
}

// NewReader returns a reader that answers while Run runs.
func NewReader(st *store.Store) *Reader {
	var last store.Head // only the one running call touches it
	return &Reader{store: st, head: pace.NewShared(headSpacing, func(ctx context.Context) (store.Head, error) {
		head, err := st.Head(ctx, last)
		if err == nil {
			last = head
		}
		return head, err
	})}
}

// Run reads the head on behalf of callers until ctx ends.
func (r *Reader) Run(ctx context.Context) { r.head.Run(ctx) }

// After returns the encoded page that follows a position. It reflects every commit
// that was acknowledged before the call.
func (r *Reader) After(ctx context.Context, q node.ChangesQuery) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, store.CallTimeout)
	defer cancel()
	for {
		head, err := r.head.Wait(ctx)
		if err != nil {
			return nil, err
		}
		page, err := r.page(ctx, head, q.After, q.SparseUntil)
		if !errors.Is(err, errEpochMoved) {
			return page, err
		}
	}
}

func (r *Reader) page(ctx context.Context, head store.Head, after feed.Position, sparseUntil feed.Number) ([]byte, error) {
	var prior feed.Position
	if end, ok := head.Ended[after.Epoch]; ok {
		prior = feed.Position{Epoch: after.Epoch, Number: end}
	}
	if after.Number == node.Latest || after.Number >= head.Number {
		return (&feed.Page{
			Installation: head.Installation, Epoch: head.Epoch,
			From: head.Number, To: head.Number, Head: head.Number, Prior: prior,
		}).Encode(), nil
	}

	// A read that is under way began after its first caller saw this same head, so it
	// holds everything that this caller is owed.
	shared := r.pages.DoChan(fmt.Sprint(head.Position, prior, after.Number, sparseUntil), func() (any, error) {
		page, err := r.store.Changes(context.WithoutCancel(ctx), after.Number, sparseUntil)
		if err != nil {
			return nil, err
		}
		if page.Epoch != head.Epoch {
			return nil, errEpochMoved
		}
		page.Prior = prior
		return page.Encode(), nil
	})
	select {
	case result := <-shared:
		encoded, _ := result.Val.([]byte)
		return encoded, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
