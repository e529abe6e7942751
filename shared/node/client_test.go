package node

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheBusAsANodeSeesIt(t *testing.T) {
	for _, c := range []struct{ origin, named, want string }{
		{"origin.example", "tls://0.0.0.0:4222", "tls://origin.example:4222"},
		{"192.0.2.1", "tls://[::]:4222", "tls://192.0.2.1:4222"},
		{"2001:db8::1", "tls://0.0.0.0:4222", "tls://[2001:db8::1]:4222"},
		{"origin.example", "nats://a.example:1 nats://192.0.2.2:2", "nats://a.example:1 nats://192.0.2.2:2"},
		{"origin.example", "nats://127.0.0.1:1 nats://localhost:2 nats://[::1]:3", ""},
		{"origin.example", "nats://127.0.0.1:1 nats://%zz nats://a.example:2", "nats://a.example:2"},
		{"localhost", "nats://127.0.0.1:1", "nats://127.0.0.1:1"},
		{"::1", "nats://localhost:1", "nats://localhost:1"},
	} {
		assert.Equal(t, c.want, strings.Join(reachable(strings.Fields(c.named), c.origin), " "), "%+v", c)
	}
}
