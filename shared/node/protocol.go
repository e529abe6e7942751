// Package node is the HTTP protocol between the origin and its nodes, which are the
// edges and replicators, and the client that speaks it. Every call carries the node's
// token as a bearer token.
package node

import (
	"fmt"
	"net/url"
	"strconv"

	"waypost/shared/feed"
)

// ID names a node within an installation.
type ID int64

// Kind is what a node's token lets it do.
type Kind string

// The kinds of node.
const (
	Edge       Kind = "edge"
	Replicator Kind = "replicator"
)

// The calls.
const (
	// WelcomePath answers GET with a Welcome in JSON.
	WelcomePath = "/-/node/v1/welcome"
	// ChangesPath answers GET, given a ChangesQuery, with an encoded feed.Page that
	// was read from the database after the request arrived.
	ChangesPath = "/-/node/v1/changes"
)

// Welcome is what a node learns from the origin.
type Welcome struct {
	Installation feed.Installation `json:"installation,string"`
	ID           ID                `json:"id,string"`
	Name         string            `json:"name"`
	// BusURLs are the NATS servers, without credentials: a node signs in with its token.
	BusURLs []string `json:"bus_urls"`
}

// Latest as a query's number asks for an empty page at the head.
const Latest feed.Number = -1

// ChangesQuery asks for the page that follows a position. If the position's epoch is
// zero or not the current one, the page still starts at its number, and Page.Prior
// tells the caller whether it may use it. A number past the head is read as Latest.
type ChangesQuery struct {
	After feed.Position
}

// Values returns the query's parameters.
func (q ChangesQuery) Values() url.Values {
	return url.Values{
		"epoch": {strconv.FormatInt(int64(q.After.Epoch), 10)},
		"after": {strconv.FormatInt(int64(q.After.Number), 10)},
	}
}

// ParseChangesQuery reverses Values.
func ParseChangesQuery(v url.Values) (ChangesQuery, error) {
	epoch, err := strconv.ParseInt(v.Get("epoch"), 10, 64)
	if err != nil {
		return ChangesQuery{}, fmt.Errorf("epoch must be a whole number: %w", err)
	}
	after, err := strconv.ParseInt(v.Get("after"), 10, 64)
	if err != nil || feed.Number(after) < Latest {
		return ChangesQuery{}, fmt.Errorf("after must be a whole number from %d up", Latest)
	}
	return ChangesQuery{After: feed.Position{Epoch: feed.Epoch(epoch), Number: feed.Number(after)}}, nil
}
