package replica

import (
	"cmp"
	"slices"

	"waypost/shared/feed"
	"waypost/shared/link"
)

// window is how many neighbouring rows are compared to find the oldest. Codes are
// random, so a window is a fair sample, and no index by age has to be kept.
const window = 4096

// rank orders rows by how much an edge wants to keep them.
type rank int

const (
	ordinary rank = iota
	hot
	pinned
)

type candidate struct {
	key, value string
	row        feed.Row
	rank       rank
}

// Trim evicts rows if the replica is over budget, and returns how many. Ordinary rows go
// first, those stored longest ago before others, until a tenth of the budget is free.
// Hot and then pinned rows go only while it is still over. One call may run at a time.
func (r *Replica) Trim(budget int64, isHot func(link.Key) bool) (evicted int, err error) {
	if r.Status().Bytes <= budget {
		return 0, nil
	}
	if err := r.store.Sync(); err != nil { // a scan sees only what is durable
		return 0, err
	}
	for upTo, target := ordinary, budget-budget/10; upTo <= pinned; upTo, target = upTo+1, budget {
		// Passing the end twice in vain makes one whole lap with nothing to evict.
		for vainEnds := 0; vainEnds < 2 && r.Status().Bytes > target; {
			candidates, err := r.nextWindow(upTo, isHot)
			if err != nil {
				return evicted, err
			}
			n, err := r.evict(candidates[:(len(candidates)+3)/4], target, budget)
			if evicted += n; n > 0 {
				vainEnds, err = 0, r.store.Sync()
			} else if r.hand == nil {
				vainEnds++
			}
			if err != nil {
				return evicted, err
			}
		}
	}
	return evicted, nil
}

// nextWindow moves the hand on, and returns the rows it passed that may go, first to go first.
func (r *Replica) nextWindow(upTo rank, isHot func(link.Key) bool) (candidates []candidate, err error) {
	position := r.Status().Position
	r.hand, err = r.scanWindow(r.hand, func(key, value []byte) error {
		c := candidate{key: string(key), value: string(value)}
		if err := decodeEntry(c.value, &c.row); err != nil {
			return err
		}
		if c.row.Pinned && !c.row.Deleted {
			c.rank = pinned
		} else if isHot(c.row.Key) {
			c.rank = hot
		}
		// A row above the position stays, or the feed could later bring an older version of it.
		if c.rank <= upTo && c.row.Number <= position {
			candidates = append(candidates, c)
		}
		return nil
	})
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.value[:stampSize], b.value[:stampSize]),
			cmp.Compare(a.row.Number, b.row.Number))
	})
	return candidates, err
}

func (r *Replica) evict(candidates []candidate, target, budget int64) (int, error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	c := r.newChange(len(candidates))
	for i := 0; i < len(candidates) && c.status.Bytes > target; i++ {
		victim := &candidates[i]
		key := []byte(victim.key)
		if held, err := r.store.Get(key); err != nil {
			return 0, err
		} else if held != victim.value {
			continue // changed since the scan
		}
		c.writes[victim.key] = ""
		c.replaced = append(c.replaced, victim.row.Key)
		c.status.Links--
		c.status.Bytes -= entrySize(key, victim.value)
		c.status.Floor, c.status.Outgrown = max(c.status.Floor, victim.row.Number), budget
	}
	if len(c.replaced) > 0 {
		r.status.Store(&c.status) // first, so that whoever finds a row gone sees the floor that explains it
		r.write(c)
	}
	return len(c.replaced), nil
}
