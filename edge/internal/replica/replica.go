// Package replica is an edge's copy of the links from one history of the feed. It
// decides which pages may be applied, and keeps rows and position together on disk.
package replica

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"waypost/edge/internal/disk"
	"waypost/shared/feed"
	"waypost/shared/link"
)

// Why a page was not applied.
var (
	ErrGap      = errors.New("the page does not follow from the replica's position")
	ErrDiverged = errors.New("the origin's history lacks changes that this edge has seen")
	ErrForeign  = errors.New("the origin belongs to another installation; to follow it, start this edge with an empty --data folder")
)

const (
	domainPrefix = 'd'
	linkPrefix   = 'l'
	statusKey    = "s"
)

func appendKey(dst []byte, prefix byte, key link.Key) []byte {
	dst = binary.BigEndian.AppendUint32(append(dst, prefix), uint32(key.Domain)) //nolint:gosec // any bits will do
	return append(dst, key.Code...)
}

// Invalidator runs commit, which replaces or removes the rows under keys, and drops
// whatever copies of them it holds.
type Invalidator func(keys []link.Key, commit func())

// Replica is safe for concurrent use.
type Replica struct {
	store      *disk.Store
	invalidate Invalidator

	// writing admits one change at a time, since each is decided from what is stored.
	writing sync.Mutex
	status  atomic.Pointer[Status]
	domains atomic.Pointer[Domains]
}

// Load returns the replica that store holds, which may be an empty one.
func Load(store *disk.Store, invalidate Invalidator) (*Replica, error) {
	stored, err := store.Get([]byte(statusKey))
	if err != nil {
		return nil, err
	}
	status, err := decodeStatus(stored)
	if err != nil {
		return nil, err
	}
	var (
		domains   []feed.Domain
		decodeErr error
	)
	err = store.Scan([]byte{domainPrefix}, []byte{domainPrefix + 1}, func(_, value []byte) bool {
		var d feed.Domain
		decodeErr = d.Decode(string(value))
		domains = append(domains, d)
		return decodeErr == nil
	})
	if err := errors.Join(err, decodeErr); err != nil {
		return nil, fmt.Errorf("read the replica's domains: %w", err)
	}
	r := &Replica{store: store, invalidate: invalidate}
	r.status.Store(&status)
	r.domains.Store(new(Domains).with(domains))
	return r, nil
}

// Status returns where the replica stands. Rows up to its position are already readable.
func (r *Replica) Status() Status { return *r.status.Load() }

// Domains returns the current table of domains.
func (r *Replica) Domains() *Domains { return r.domains.Load() }

// Get returns the encoded row for key, which is empty if none is held.
func (r *Replica) Get(key link.Key) (string, error) {
	return r.store.Get(appendKey(make([]byte, 0, 32), linkPrefix, key))
}

// ApplyPushed applies a page that came unasked. Such a page cannot show how its epoch
// relates to another, so one from another epoch counts as a gap.
func (r *Replica) ApplyPushed(page *feed.Page) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	if status := r.Status(); page.Installation != status.Installation || page.Epoch != status.Epoch {
		return ErrGap
	}
	return r.apply(page)
}

// ApplyAnswer applies the origin's answer to a call made when the replica stood at asked.
func (r *Replica) ApplyAnswer(asked Status, page *feed.Page) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	status := r.Status()
	if status.Installation != 0 && page.Installation != status.Installation {
		return ErrForeign
	}
	// Pushed pages may have carried the replica past this page's head while the call was
	// out. That is harmless within an epoch, but must be counted before leaving one.
	if !asked.Continues(page) || page.Epoch != status.Epoch && !status.Continues(page) {
		return ErrDiverged
	}
	return r.apply(page)
}

func (r *Replica) apply(page *feed.Page) error {
	old := r.Status()
	if page.From > old.Position {
		return ErrGap
	}
	status := old
	status.Installation, status.Epoch = page.Installation, page.Epoch
	status.Position, status.Head = max(old.Position, page.To), max(old.Head, page.Head)
	status.Loaded = old.Loaded || status.CaughtUp()
	if status == old {
		return nil
	}
	if err := r.store.Reserve(); err != nil {
		return err
	}

	var (
		writes   = make(disk.Writes, len(page.Links)+1)
		replaced []link.Key
		domains  []feed.Domain
		key, buf []byte
	)
	for i := range page.Links {
		row := &page.Links[i]
		if row.Number <= old.Position {
			continue
		}
		key = appendKey(key[:0], linkPrefix, row.Key)
		held, err := r.store.Get(key)
		if err != nil {
			return err
		}
		if held != "" {
			replaced = append(replaced, row.Key)
		}
		buf = row.Append(buf[:0])
		writes[string(key)] = string(buf)
	}
	for _, domain := range page.Domains {
		if domain.Number > old.Position {
			domain.Host = strings.Clone(domain.Host) // or it would keep the whole page in memory
			domains = append(domains, domain)
			writes[string(appendKey(key[:0], domainPrefix, link.Key{Domain: domain.ID}))] = string(domain.Append(buf[:0]))
		}
	}
	writes[statusKey] = status.encode()

	r.invalidate(replaced, func() { r.store.Write(writes) })
	if len(domains) > 0 {
		r.domains.Store(r.Domains().with(domains))
	}
	r.status.Store(&status)
	return nil
}
