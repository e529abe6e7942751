// Package link is the link model and the rules that every role must agree on:
// a link's state, how a typed path becomes a code, and how a click is answered.
package link

import "time"

// ID names a link for good, whatever happens to its code.
type ID int64

// DomainID names a domain for good, so that renaming its host moves no link.
type DomainID int32

// Key is what a visitor's request selects.
type Key struct {
	Domain DomainID
	Code   string
}

// Link is the part of a link that answers clicks.
type Link struct {
	Key
	ID ID
	// URL is the destination as it goes into Location.
	URL string
	// Status is 301, 302, 307 or 308.
	Status int
	// StartsAt and ExpiresAt are zero when unset, and precise to the microsecond.
	StartsAt, ExpiresAt time.Time
	ForwardQuery        bool
	// Pinned asks every edge to hold the link, also one that cannot hold them all.
	Pinned  bool
	Deleted bool
}

// State is where a link is in its life.
type State string

// The states. A cooling link has expired or was deleted, and its owner can bring it back.
const (
	Scheduled State = "scheduled"
	Active    State = "active"
	Cooling   State = "cooling"
)

// StateAt computes the state from timestamps, so it needs no timer and no connection.
func (l *Link) StateAt(now time.Time) State {
	switch {
	case l.Deleted, !l.ExpiresAt.IsZero() && !now.Before(l.ExpiresAt):
		return Cooling
	case !l.StartsAt.IsZero() && now.Before(l.StartsAt):
		return Scheduled
	default:
		return Active
	}
}
