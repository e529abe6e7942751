package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// The roles here are made stopped and on reserved ports, so that they can be told of each
// other and then started in any order.

func (r *Rig) reservedNode(role string, opts Options) (node Node, addr string, err error) {
	if node, err = r.newNode(role, opts); err != nil {
		return Node{}, "", err
	}
	if node.OpsAddr, err = r.Reserve(); err != nil {
		return Node{}, "", err
	}
	addr, err = r.Reserve()
	return node, addr, err
}

// Origin is a `waypost origin`.
type Origin struct {
	Node
	Addr string
}

// NewOrigin returns an origin that has not been started.
func (r *Rig) NewOrigin(opts Options) (*Origin, error) {
	node, addr, err := r.reservedNode("origin", opts)
	return &Origin{Node: node, Addr: addr}, err
}

// Start runs the origin and waits until it listens, which is before it is ready.
func (o *Origin) Start(ctx context.Context) error {
	return o.start(ctx, map[string]*string{"API:": &o.Addr}, "--addr", o.Addr)
}

// AdminAPI waits until the origin that created the installation is ready, and returns a
// client with its admin key.
func (o *Origin) AdminAPI(ctx context.Context) (*API, error) {
	var key []byte
	err := o.Await(ctx, startPatience, func() (err error) {
		path, ok := Printed(o.Stdout(), "Admin key:")
		if !ok {
			return errors.New("no admin key")
		}
		if key, err = os.ReadFile(path); err != nil {
			return fmt.Errorf("read the admin key: %w", err)
		}
		return nil
	})
	return NewAPI("http://"+o.Addr, strings.TrimSpace(string(key))), err
}

// Replicator is a `waypost replicator`.
type Replicator struct {
	Node
	// Addr has the health checks.
	Addr          string
	origin, token string
}

// NewReplicator returns a replicator that has not been started.
func (r *Rig) NewReplicator(originURL, token string, opts Options) (*Replicator, error) {
	node, addr, err := r.reservedNode("replicator", opts)
	node.Data = ""
	return &Replicator{Node: node, Addr: addr, origin: originURL, token: token}, err
}

// Start runs the replicator and waits until it listens, which is before it is ready.
func (r *Replicator) Start(ctx context.Context) error {
	return r.start(ctx, map[string]*string{}, "--addr", r.Addr, "--origin", r.origin, "--token", r.token)
}

// NewEdge returns an edge that has not been started.
func (r *Rig) NewEdge(originURL, token string, opts Options) (*Edge, error) {
	node, addr, err := r.reservedNode("edge", opts)
	return &Edge{Node: node, Addr: addr, origin: originURL, token: token}, err
}
