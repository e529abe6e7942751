package node

import (
	"time"

	"waypost/shared/feed"
)

// ReportInterval is the longest that a running edge leaves between reports. It also
// reports soon after it has applied a change.
const ReportInterval = time.Second

// ReplicaState says how much of the links an edge holds.
type ReplicaState string

// The states of a replica.
const (
	Loading    ReplicaState = "loading"
	Complete   ReplicaState = "complete"
	Partial    ReplicaState = "partial"
	Rebuilding ReplicaState = "rebuilding"
)

// Report is what an edge tells the origin about itself.
type Report struct {
	// Boot is drawn at random each time the edge starts. It tells apart processes that share a token.
	Boot    int64        `json:"boot,string"`
	Version string       `json:"version"`
	State   ReplicaState `json:"state"`
	// Every change up to AppliedNumber in AppliedEpoch is in effect on the edge.
	AppliedEpoch  feed.Epoch  `json:"applied_epoch,string"`
	AppliedNumber feed.Number `json:"applied_number"`
	// LagMillis is the time since the edge last knew itself to be current.
	LagMillis int64 `json:"lag_ms"`
	// Links counts the rows held, tombstones included, and ReplicaBytes their size.
	Links        int64 `json:"links"`
	ReplicaBytes int64 `json:"replica_bytes"`
	// Redirects counts from the edge's start.
	Redirects          int64   `json:"redirects"`
	RedirectsPerSecond float64 `json:"redirects_per_second"`
	SpoolBytes         int64   `json:"spool_bytes"`
	// OnBus is false while the edge polls the origin and sends its clicks through it.
	OnBus bool `json:"on_bus"`
	// Leaving is set in the last report before a shutdown.
	Leaving bool `json:"leaving"`
}
