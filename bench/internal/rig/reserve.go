package rig

import (
	"fmt"
	"os"
	"syscall"
)

// Reserve returns a loopback address that stays the rig's until Close, so that no other
// program is given the port while the server that uses it is down.
//
// It is held by a socket that is bound but does not listen. Linux lets a server that sets
// SO_REUSEADDR, as nearly all do, listen there, and refuses connections while none does.
func (r *Rig) Reserve() (string, error) {
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return "", fmt.Errorf("reserve a port: %w", err)
	}
	r.reserved = append(r.reserved, os.NewFile(uintptr(fd), "reserved port")) //nolint:gosec // A descriptor is not negative.

	// Binding before SO_REUSEADDR is set gets a port that nobody shares.
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return "", fmt.Errorf("reserve a port: %w", err)
	}
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return "", fmt.Errorf("share a reserved port: %w", err)
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return "", fmt.Errorf("read a reserved port: %w", err)
	}
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port), nil
}
