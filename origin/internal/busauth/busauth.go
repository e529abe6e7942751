// Package busauth lets nodes into NATS. The servers pass each sign-in to an origin
// (auth callout), which checks the token and grants only that node's subjects.
//
// NATS does not check a publish's reply subject against permissions, so an edge can
// have the stream's acknowledgement, a short JSON text, sent to any subject in the
// account outside JetStream's own. Every subscriber must shrug off such a message.
package busauth

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"waypost/shared/bus"
	"waypost/shared/node"
)

const (
	subject = "$SYS.REQ.USER.AUTH"
	// queue has one origin answer each request.
	queue = "waypost-origins"

	workers = 32
	// maxWaiting caps the requests that wait for a worker. The connection reports an
	// overflow as a slow consumer, and the node tries again.
	maxWaiting = 4096

	// Where the origin cannot end a revoked node's connection, grants run out. The spread
	// keeps a fleet from signing in again in step.
	minGrant, maxGrant = 45 * time.Second, time.Minute
)

type service struct {
	issuer                   nkeys.KeyPair
	account                  string
	identify                 func(token string) (node.ID, node.Kind, bool)
	log                      *slog.Logger
	expires                  bool
	granted, refused, failed prometheus.Counter
}

// Serve answers sign-ins until stop is called, which waits for those in hand. conn
// need not be connected yet. identify is called concurrently and may wait briefly.
func Serve(conn *nats.Conn, access bus.Access, identify func(token string) (node.ID, node.Kind, bool),
	log *slog.Logger, metrics prometheus.Registerer,
) (stop func(), err error) {
	issuer, err := nkeys.FromSeed([]byte(access.IssuerSeed))
	if err == nil {
		err = nkeys.CompatibleKeyPair(issuer, nkeys.PrefixByteAccount)
	}
	if err != nil {
		return nil, fmt.Errorf("read the NATS issuer seed, which must be an account's (SA...): %w", err)
	}
	if access.Account == "" {
		return nil, errors.New("no NATS account is named for nodes")
	}
	signIns := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "waypost_origin_bus_sign_ins_total", Help: "Sign-ins to NATS: granted, refused, or failed (not answered).",
	}, []string{"result"})
	s := &service{
		issuer: issuer, account: access.Account, identify: identify, log: log, expires: access.Disconnect == nil,
		granted: signIns.WithLabelValues("granted"), refused: signIns.WithLabelValues("refused"), failed: signIns.WithLabelValues("failed"),
	}

	requests, stopped := make(chan *nats.Msg, maxWaiting), make(chan struct{})
	sub, err := conn.ChanQueueSubscribe(subject, queue, requests)
	if err != nil {
		return nil, fmt.Errorf("subscribe to NATS sign-ins: %w", err)
	}
	promauto.With(metrics).NewCounterFunc(prometheus.CounterOpts{
		Name: "waypost_origin_bus_sign_ins_dropped_total", Help: "Sign-ins to NATS dropped because too many were waiting.",
	}, func() float64 {
		dropped, _ := sub.Dropped() // fails only after stop
		return float64(max(dropped, 0))
	})
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for {
				select {
				case msg := <-requests:
					if err := s.answer(msg); err != nil {
						s.failed.Inc()
						log.Warn("could not answer a NATS sign-in", "error", err)
					}
				case <-stopped:
					return
				}
			}
		})
	}
	return sync.OnceFunc(func() {
		_ = sub.Unsubscribe() // fails only if the connection is closed, which ends it too
		close(stopped)
		running.Wait()
	}), nil
}

func (s *service) answer(msg *nats.Msg) error {
	if msg.Reply == "" {
		return nil // not from a server; see the package comment
	}
	request, err := jwt.DecodeAuthorizationRequestClaims(string(msg.Data))
	if err != nil {
		return fmt.Errorf("decode the request: %w", err)
	}
	if !nkeys.IsValidPublicUserKey(request.UserNkey) {
		return errors.New("the request names no user key")
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	result := s.granted
	if id, kind, ok := s.identify(request.ConnectOptions.Token); ok {
		if response.Jwt, err = s.grant(request.UserNkey, id, kind); err != nil {
			return fmt.Errorf("sign the grant: %w", err)
		}
	} else {
		// A refused node retries several times a second, and logs the refusal itself.
		s.log.Debug("refused a NATS sign-in", "address", request.ClientInformation.Host)
		response.Error, result = "unknown node token", s.refused
	}
	signed, err := response.Encode(s.issuer)
	if err != nil {
		return fmt.Errorf("sign the answer: %w", err)
	}
	if err := msg.Respond([]byte(signed)); err != nil {
		return fmt.Errorf("send the answer: %w", err)
	}
	result.Inc()
	return nil
}

func (s *service) grant(userKey string, id node.ID, kind node.Kind) (string, error) {
	user := jwt.NewUserClaims(userKey)
	user.Name = strconv.FormatInt(int64(id), 10)
	user.Audience = s.account
	user.Pub.Allow, user.Sub.Allow = bus.Permissions(kind, id)
	if s.expires {
		user.Expires = time.Now().Add(minGrant + rand.N(maxGrant-minGrant)).Round(time.Second).Unix()
	}
	return user.Encode(s.issuer)
}
