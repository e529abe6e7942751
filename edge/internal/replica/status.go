package replica

import (
	"encoding/json"
	"fmt"

	"waypost/shared/feed"
	"waypost/shared/wire"
)

// formatVersion covers the keys and values of a replica.
const formatVersion = 1

// Status is where a replica stands in the feed. It is stored with the rows it describes.
type Status struct {
	Installation feed.Installation `json:"installation"`
	Epoch        feed.Epoch        `json:"epoch"`
	// Position is the number up to which every page has been applied.
	Position feed.Number `json:"position"`
	// Head is the highest head on any page applied.
	Head feed.Number `json:"head"`
	// Applied is where the replica last was when it was caught up.
	Applied feed.Position `json:"applied"`
	// Seen is the highest head or row number that has reached the replica in any way.
	Seen feed.Number `json:"seen"`
	// Floor is the highest number evicted. It is zero while the replica lacks nothing.
	Floor feed.Number `json:"floor"`
	// SparseUntil is the number up to which only pinned links are loaded.
	SparseUntil feed.Number `json:"sparse_until"`
	// Outgrown is the last budget that proved too small for all links.
	Outgrown int64 `json:"outgrown"`
	// Links and Bytes measure the rows held.
	Links int64 `json:"links"`
	Bytes int64 `json:"bytes"`
	// Loaded says that the replica has been caught up at least once.
	Loaded bool `json:"loaded"`
}

// CaughtUp reports whether every link that existed at Position has been seen. A page
// short of its head does not show that: it omits links that were edited again later.
func (s Status) CaughtUp() bool { return s.Epoch != 0 && s.Position >= s.Head }

// Complete reports whether the replica has loaded every link and kept them all.
func (s Status) Complete() bool { return s.Loaded && s.Floor == 0 }

// Trusts reports whether a copy, or an absence, that was read at a position can be used.
// Any later change to that link is then either held or still to come in the feed.
func (s Status) Trusts(readAt feed.Position) bool {
	return readAt.Epoch == s.Epoch && readAt.Number >= s.Floor
}

// MayRefill reports whether the replica is partial for another reason than this budget.
func (s Status) MayRefill(budget int64) bool { return s.Floor > 0 && budget > s.Outgrown }

// Continues reports whether page, which the origin read after the replica had reached s,
// comes from a history that includes everything the replica has seen.
func (s Status) Continues(page *feed.Page) bool {
	switch s.Epoch {
	case 0:
		return true
	case page.Epoch:
		return s.Seen <= page.Head
	default:
		return page.Prior.Epoch == s.Epoch && s.Seen <= page.Prior.Number
	}
}

type storedStatus struct {
	Format int `json:"format"`
	Status
}

func (s Status) encode() string {
	data, _ := json.Marshal(storedStatus{Format: formatVersion, Status: s}) // only numbers and booleans
	return string(data)
}

func decodeStatus(data string) (Status, error) {
	if data == "" {
		return Status{}, nil
	}
	var s storedStatus
	if err := json.Unmarshal([]byte(data), &s); err != nil {
		return Status{}, fmt.Errorf("read the replica's status: %w", err)
	}
	if s.Format != formatVersion {
		return Status{}, fmt.Errorf("the replica has %w %d, and this binary reads version %d; upgrade Waypost",
			wire.ErrVersion, s.Format, formatVersion)
	}
	return s.Status, nil
}
