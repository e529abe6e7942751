package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	patience = 90 * time.Second
	tick     = 20 * time.Millisecond
	anyPort  = "127.0.0.1:0"
)

// try runs a command that should end by itself. A role stops as soon as it has started.
func try(t *testing.T, args ...string) (string, error) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var out strings.Builder
	err := run(args, &out, func() context.Context { return ctx })
	return out.String(), err
}

func waypost(t *testing.T, args ...string) string {
	t.Helper()
	out, err := try(t, args...)
	require.NoError(t, err)
	return out
}

// role is a command that runs in this process until it is stopped.
type role struct {
	t    *testing.T
	stop func()
	mu   sync.Mutex
	out  strings.Builder
}

func startRole(t *testing.T, args ...string) *role {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r := &role{t: t, stop: func() { cancel(); running.Wait() }}
	running.Go(func() {
		assert.NoError(t, run(append(args, "--log-level=error"), r, func() context.Context { return ctx }))
	})
	t.Cleanup(r.stop)
	return r
}

func (r *role) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.out.Write(p)
}

// printed waits for the banner's line with the label, and returns its value.
func (r *role) printed(label string) (value string) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		value = labelled(r.out.String(), label)
		return value != "" || r.t.Failed()
	}, patience, tick, "no %s line", label)
	require.NotEmpty(r.t, value)
	return value
}

func labelled(text, label string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, label+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// certificateFile holds a self-signed certificate for 127.0.0.1, and its key.
func certificateFile(t *testing.T) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	require.NoError(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	return file(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}
