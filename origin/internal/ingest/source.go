package ingest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"waypost/shared/bus"
)

const (
	// foldTime trades how soon a click shows against how often a busy link's row is written.
	foldTime       = 500 * time.Millisecond
	maxPullBatches = 4096
	maxPullBytes   = 8 << 20
	// silence is how much longer than a pull's wait the server may say nothing.
	silence = time.Second

	pullSubject = jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + bus.ClickStream + "." + consumerName
)

var errReconnected = errors.New("the connection to NATS was renewed")

// source pulls from the consumer for as long as one connection to one server lasts.
//
// It makes its own pull requests because the client's Fetch bounds either messages or
// bytes but not both, and mistakes a stored message with a Status header, which any edge
// can send, for the server's word.
type source struct {
	conn       *nats.Conn
	inbox      *nats.Subscription
	reconnects uint64
}

type pullRequest struct {
	Batch    int           `json:"batch"`
	MaxBytes int           `json:"max_bytes"`
	Expires  time.Duration `json:"expires,omitempty"`
	NoWait   bool          `json:"no_wait,omitempty"`
}

func openSource(ctx context.Context, conn *nats.Conn) (*source, error) {
	if !conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	reconnects := conn.Stats().Reconnects
	if err := setUp(ctx, conn); err != nil {
		return nil, err
	}
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, fmt.Errorf("subscribe to click batches: %w", err)
	}
	return &source{conn: conn, inbox: inbox, reconnects: reconnects}, nil
}

// close sees the last acknowledgements off. Any that fail only cause a redelivery.
func (s *source) close(ctx context.Context) {
	_ = s.inbox.Unsubscribe()
	if s.current() {
		ctx, cancel := context.WithTimeout(ctx, silence)
		defer cancel()
		_ = s.conn.FlushWithContext(ctx)
	}
}

func (s *source) current() bool {
	return s.conn.IsConnected() && s.conn.Stats().Reconnects == s.reconnects
}

// settle sends a verdict on a message, unless the connection has changed: a verdict names
// a sequence number, which in a stream that was wiped meanwhile is another batch's.
// A message that is left unsettled comes again.
func (s *source) settle(send func() error) {
	if s.current() {
		_ = send()
	}
}

// pull hands take the batches that are there or arrive within wait, and counts them.
func (s *source) pull(ctx context.Context, wait time.Duration, take func(*nats.Msg) error) (int, error) {
	if !s.current() {
		return 0, errReconnected
	}
	request, err := json.Marshal(pullRequest{Batch: maxPullBatches, MaxBytes: maxPullBytes, Expires: wait, NoWait: wait == 0})
	if err == nil {
		err = s.conn.PublishRequest(pullSubject, s.inbox.Subject, request)
	}
	if err != nil {
		return 0, fmt.Errorf("ask for click batches: %w", err)
	}
	for received, bytes := 0, 0; received < maxPullBatches; received++ {
		msg, err := s.next(ctx, wait+silence)
		if err != nil {
			return received, fmt.Errorf("receive click batches: %w", err)
		}
		if msg.Reply == "" { // only stored messages can be acknowledged
			return received, endOfPull(msg.Header)
		}
		if err := take(msg); err != nil {
			return received, err
		}
		// The server ends a pull without a word if it is filled to the byte.
		if bytes += msg.Size(); bytes == maxPullBytes {
			return received + 1, nil
		}
	}
	return maxPullBatches, nil
}

func (s *source) next(ctx context.Context, timeout time.Duration) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return s.inbox.NextMsgWithContext(ctx)
}

// endOfPull returns nil if the server says that the pull ran out of messages, time or room.
func endOfPull(header nats.Header) error {
	status, reason := header.Get("Status"), header.Get("Description")
	if status == "404" || status == "408" || strings.Contains(reason, "MaxBytes") || reason == "Batch Completed" {
		return nil
	}
	return fmt.Errorf("NATS ended a pull of click batches: %s %s", status, reason)
}
