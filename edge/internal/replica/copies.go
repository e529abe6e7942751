package replica

import (
	"waypost/shared/feed"
)

// Offer stores the copies that the replica can trust.
func (r *Replica) Offer(copies []feed.Copy) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if err := r.store.Reserve(); err != nil {
		return err
	}
	c := r.newChange(len(copies))
	for i := range copies {
		if c.status.Trusts(copies[i].ReadAt) {
			c.put(&copies[i].Row)
		}
	}
	if len(c.writes) > 0 {
		r.write(c)
		r.status.Store(&c.status)
	}
	return nil
}

// StartSparse starts an empty replica at the head that page shows, as if it had loaded
// every link and evicted all that are not pinned.
func (r *Replica) StartSparse(page *feed.Page, budget int64) {
	r.writing.Lock()
	defer r.writing.Unlock()
	c := r.newChange(0)
	c.status = Status{
		Installation: page.Installation, Epoch: page.Epoch, Head: page.Head, Seen: page.Head,
		Floor: page.Head, SparseUntil: page.Head, Outgrown: budget,
	}
	r.write(c)
	r.status.Store(&c.status)
}

// Refill takes the rows of a page from earlier in the feed, for a partial replica that
// has been given a larger budget. Pages must come in order from the start. It reports
// whether to go on; once they pass the floor, the replica is complete again.
func (r *Replica) Refill(page *feed.Page, budget int64) (more bool, err error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	c := r.newChange(len(page.Links))
	if !c.status.MayRefill(budget) || !c.status.Trusts(feed.Position{Epoch: page.Epoch, Number: page.Head}) {
		return false, nil
	}
	if err := r.store.Reserve(); err != nil {
		return false, err
	}
	for i := range page.Links {
		c.put(&page.Links[i])
	}
	// An evicted link that was edited since is on no earlier page, but ahead in the feed.
	c.status.Head, c.status.Seen = max(c.status.Head, page.Head), max(c.status.Seen, page.Head)
	if page.To >= c.status.Floor && c.status.CaughtUp() {
		c.status.Floor, c.status.Outgrown = 0, 0
	}
	r.write(c)
	r.status.Store(&c.status)
	return c.status.Floor != 0, nil
}
