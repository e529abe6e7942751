package bus

// Access is how an origin reaches NATS and lets its nodes in.
type Access struct {
	// URLs are the servers, with the origin's own credentials in them.
	URLs []string
	// NodeURLs are the servers as nodes are told of them, without credentials.
	NodeURLs []string
	// IssuerSeed is the account nkey seed that the servers' auth_callout trusts. With
	// it the origin checks each node's token and grants the node its Permissions.
	IssuerSeed string
	// Account is the NATS account that nodes are placed in.
	Account string
}
