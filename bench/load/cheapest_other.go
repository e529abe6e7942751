//go:build !linux

package load

import (
	"context"
	"net/netip"
)

func driveCheapest(ctx context.Context, cfg *Config, addr netip.AddrPort, result *Result) error {
	return drivePortable(ctx, cfg, addr, result)
}
