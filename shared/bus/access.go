package bus

import "waypost/shared/node"

// Endpoint is where NATS is and how to sign in to it.
type Endpoint struct {
	// Bus's URLs may hold a user and password.
	node.Bus
	// CredsFile is a NATS credentials file, if the servers ask for one.
	CredsFile string
}

// Access is how an origin reaches NATS and lets its nodes in.
type Access struct {
	// Endpoint has the origin's own credentials.
	Endpoint
	// Nodes is the bus as nodes are told of it, without credentials.
	Nodes node.Bus
	// IssuerSeed is the account nkey seed that the servers' auth_callout trusts. With
	// it the origin checks each node's token and grants the node its Permissions.
	IssuerSeed string
	// Account is the NATS account that nodes are placed in.
	Account string
	// Disconnect ends a node's connections, where the server is in the origin's process.
	// Without it a revoked node stays on the bus until its short grant runs out.
	Disconnect func(node.ID)
}
