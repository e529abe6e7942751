package bus

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// Connect returns a connection that keeps trying for ever, also if the first attempt
// fails, and notices a dead link within seconds. While it is away a publish fails
// rather than being buffered, so the caller decides what to keep.
func Connect(to Endpoint, log *slog.Logger, extra ...nats.Option) (*nats.Conn, error) {
	if len(to.URLs) == 0 {
		return nil, errors.New("NATS has no address that this host can reach") // the client would try localhost
	}
	lastError := "" // handlers run one at a time
	opts := []nats.Option{
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(), // the origin that vouches for a token may only be away
		nats.ReconnectWait(250 * time.Millisecond),
		nats.ReconnectJitter(250*time.Millisecond, 250*time.Millisecond),
		nats.ReconnectBufSize(-1),
		nats.Timeout(3 * time.Second),
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(2),
		nats.FlusherTimeout(5 * time.Second),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if lastError != nats.ErrAuthExpired.Error() {
				log.Warn("lost NATS", "error", err)
			}
		}),
		nats.ReconnectHandler(func(c *nats.Conn) {
			if lastError != nats.ErrAuthExpired.Error() {
				log.Info("reached NATS", "server", c.ConnectedUrlRedacted())
			}
			lastError = ""
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			// A grant that runs out is routine, and a refusal repeats with every attempt.
			if err.Error() != lastError && !errors.Is(err, nats.ErrAuthExpired) {
				log.Warn("NATS error", "error", err)
			}
			lastError = err.Error()
		}),
	}
	if to.CA != "" {
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM([]byte(to.CA)) {
			return nil, errors.New("the certificate authority for NATS is not in PEM")
		}
		opts = append(opts, nats.Secure(&tls.Config{RootCAs: roots, ServerName: to.ServerName, MinVersion: tls.VersionTLS12}))
	}
	if to.CredsFile != "" {
		opts = append(opts, nats.UserCredentials(to.CredsFile))
	}
	conn, err := nats.Connect(strings.Join(to.URLs, ","), append(opts, extra...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	return conn, nil
}
