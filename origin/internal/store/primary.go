package store

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"waypost/shared/pace"
)

const (
	probeEvery = 250 * time.Millisecond
	// silenceLimit is how long a server may leave a trivial request unanswered.
	silenceLimit = 3 * time.Second
)

var errSilent = errors.New("the Postgres server has stopped answering")

// primary keeps every pool on the one writable server among those that the URL lists.
//
// Left to itself, pgx would wait out a frozen host for each new connection, and keep each
// connection that timed out in its pool for another quarter of a minute.
type primary struct {
	servers []*pgx.ConnConfig
	up      prometheus.Gauge
	log     *slog.Logger

	mu      sync.Mutex
	current *pgx.ConnConfig
	// line ends, and with it the pools' sockets, when the current server falls silent.
	line context.Context
	cut  context.CancelFunc
}

func newPrimary(all *pgx.ConnConfig, log *slog.Logger, metrics prometheus.Registerer) *primary {
	p := &primary{log: log, up: promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
		Name: "waypost_origin_postgres_up", Help: "1 while a writable Postgres server answers.",
	})}
	first := &pgconn.FallbackConfig{Host: all.Host, Port: all.Port, TLSConfig: all.TLSConfig}
	for _, way := range append([]*pgconn.FallbackConfig{first}, all.Fallbacks...) {
		// A host is listed once more for each further TLS mode that is to be tried.
		if i := slices.IndexFunc(p.servers, func(s *pgx.ConnConfig) bool { return s.Host == way.Host && s.Port == way.Port }); i >= 0 {
			p.servers[i].Fallbacks = append(p.servers[i].Fallbacks, way)
			continue
		}
		server := all.Copy()
		server.Host, server.Port, server.TLSConfig, server.Fallbacks = way.Host, way.Port, way.TLSConfig, nil
		// Whatever target_session_attrs says, only the primary will do. One name may have several addresses.
		server.ValidateConnect = refuseStandby
		p.servers = append(p.servers, server)
	}
	p.current = p.servers[0]
	p.line, p.cut = context.WithCancel(context.Background())
	return p
}

func refuseStandby(ctx context.Context, conn *pgconn.PgConn) error {
	err := pgconn.ValidateConnectTargetSessionAttrsPrimary(ctx, conn)
	if errors.Is(err, pgconn.ErrStandbyConnection) {
		return errStandby
	}
	return err
}

// find connects to the primary and directs the pools to it. The server in use comes first,
// so a former primary that returns gets no traffic back.
func (p *primary) find(ctx context.Context) (*pgx.Conn, error) {
	p.mu.Lock()
	first := slices.Index(p.servers, p.current)
	p.mu.Unlock()
	var failures []error
	for _, server := range slices.Concat(p.servers[first:], p.servers[:first]) {
		conn, err := pgx.ConnectConfig(ctx, server)
		if err == nil {
			p.use(server)
			return conn, nil
		}
		if server == p.servers[first] && isSilence(ctx, err) {
			p.sever()
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func isSilence(ctx context.Context, err error) bool {
	return ctx.Err() == nil && (pgconn.Timeout(err) || errors.Is(err, context.DeadlineExceeded))
}

func (p *primary) use(server *pgx.ConnConfig) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if server != p.current {
		p.log.Info("found the Postgres primary", "host", server.Host, "port", server.Port)
	}
	if server != p.current || p.line.Err() != nil {
		p.cut()
		p.current = server
		p.line, p.cut = context.WithCancel(context.Background())
	}
	p.up.Set(1)
}

// sever fails the pools' calls, those under way and new ones, until a primary is found.
func (p *primary) sever() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut()
}

// direct points a pool's new connection at the current server.
func (p *primary) direct(_ context.Context, cfg *pgx.ConnConfig) error {
	p.mu.Lock()
	server, line := p.current, p.line
	p.mu.Unlock()
	*cfg = *server.Copy()
	cfg.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if line.Err() != nil {
			return nil, errSilent
		}
		conn, err := server.DialFunc(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &severable{Conn: conn, release: context.AfterFunc(line, func() { _ = conn.Close() })}, nil
	}
	return nil
}

type severable struct {
	net.Conn
	release func() bool
}

func (c *severable) Close() error {
	c.release()
	return c.Conn.Close()
}

// Watch probes the primary until ctx ends, and looks for the next one when it is gone.
func (s *Store) Watch(ctx context.Context) {
	for {
		if conn, err := s.primary.find(ctx); err == nil {
			if isSilence(ctx, probe(ctx, conn)) {
				s.primary.sever()
			}
			for _, pool := range s.pools() {
				pool.Reset()
			}
		}
		s.primary.up.Set(0)
		if !pace.Sleep(ctx, pace.Jitter(probeEvery)) {
			return
		}
	}
}

// probe returns when the server fails to answer, and closes conn.
func probe(ctx context.Context, conn *pgx.Conn) error {
	defer conn.Close(ctx)
	for pace.Sleep(ctx, probeEvery) {
		pingCtx, cancel := context.WithTimeout(ctx, silenceLimit)
		err := conn.Ping(pingCtx)
		cancel()
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}
