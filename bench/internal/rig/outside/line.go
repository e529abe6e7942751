package outside

import (
	"fmt"
	"strings"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"waypost/bench/internal/rig"
)

// Line is a way to a server that can be cut. The caller must Close it.
type Line struct {
	// Addr is what clients dial.
	Addr   string
	server string
	proxy  *toxiproxy.Proxy
	cut    bool
}

// NewLine returns a working line to the server at addr, which need not be up.
func NewLine(r *rig.Rig, addr string) (*Line, error) {
	listen, err := r.Reserve()
	if err != nil {
		return nil, err
	}
	l := &Line{Addr: listen, server: addr}
	return l, l.open()
}

func (l *Line) open() error {
	owner := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	l.proxy, l.cut = toxiproxy.NewProxy(owner, l.server, l.Addr, l.server), false
	if err := l.proxy.Start(); err != nil {
		return fmt.Errorf("open a line to %s: %w", l.server, err)
	}
	return nil
}

// Cut drops all data in both directions, and tells neither end.
func (l *Line) Cut() error {
	if l.cut {
		return nil
	}
	l.cut = true
	for _, direction := range []string{"downstream", "upstream"} {
		toxic := fmt.Sprintf(`{"type": "timeout", "stream": %q, "attributes": {"timeout": 0}}`, direction)
		if _, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(toxic)); err != nil {
			return fmt.Errorf("cut the line to %s: %w", l.server, err)
		}
	}
	return nil
}

// Mend undoes Cut. The connections that were open have lost data, so it ends them.
func (l *Line) Mend() error {
	if !l.cut {
		return nil
	}
	l.Close()
	return l.open()
}

// Close ends the line and its connections.
func (l *Line) Close() { l.proxy.Stop() }
