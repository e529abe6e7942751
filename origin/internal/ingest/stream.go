package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"waypost/shared/bus"
	"waypost/shared/pace"
)

const (
	consumerName = "ingest"
	// ackWait is how long the batches of an origin that died stay out of reach.
	ackWait = 4 * time.Second

	maxStreamBytes = 1 << 30
	minStreamBytes = 4 << 20
	// requestTimeout is short because a cluster without a leader does not answer at all.
	requestTimeout = 2 * time.Second

	wantedReplicas = 3
	growEvery      = 3 * time.Second
)

// setUp creates the stream and the consumer that all origins share, or brings them up to date.
func setUp(ctx context.Context, conn *nats.Conn) error {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return fmt.Errorf("use JetStream: %w", err)
	}
	if err := setUpStream(ctx, js, conn.ConnectedClusterName() != ""); err != nil {
		return fmt.Errorf("set up the click stream: %w", err)
	}
	if _, err := js.CreateOrUpdateConsumer(ctx, bus.ClickStream, jetstream.ConsumerConfig{
		Durable:   consumerName,
		AckPolicy: jetstream.AckExplicitPolicy,
		AckWait:   ackWait,
		// Each pull is bounded already, and postponed batches would use up any limit here.
		MaxAckPending: -1,
	}); err != nil {
		return fmt.Errorf("set up the click consumer: %w", err)
	}
	return nil
}

// keepReplicated gives a stream that was made in an incomplete cluster its replicas once
// there are servers for them. The consumer follows its stream.
func (in *Ingester) keepReplicated(ctx context.Context) {
	js, err := jetstream.New(in.conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		return // as does setUp, which reports it
	}
	for pace.Sleep(ctx, pace.Jitter(growEvery)) {
		if in.conn.ConnectedClusterName() == "" {
			continue
		}
		stream, err := js.Stream(ctx, bus.ClickStream)
		if err != nil {
			continue
		}
		config := stream.CachedInfo().Config
		if config.Replicas >= wantedReplicas {
			continue
		}
		config.Replicas = wantedReplicas
		if _, err := js.UpdateStream(ctx, config); err == nil {
			in.log.Info("gave the click stream more replicas", "replicas", wantedReplicas)
		}
	}
}

// setUpStream asks for less and less until the servers can hold it. A stream that exists
// keeps its size, which an operator may have changed, and never loses replicas.
func setUpStream(ctx context.Context, js jetstream.JetStream, clustered bool) error {
	config := jetstream.StreamConfig{
		Name:     bus.ClickStream,
		Subjects: []string{bus.AllClicks},
		Storage:  jetstream.FileStorage,
		// A batch leaves only once it is counted. A full stream refuses new ones, which
		// wait in their edge's spool.
		Retention: jetstream.WorkQueuePolicy,
		Discard:   jetstream.DiscardNew,
		// Edges send no message ids. The shortest window bounds what one could make the server remember.
		Duplicates: 100 * time.Millisecond,
	}
	replicas, sizes := []int{1}, []int64(nil)
	switch stream, err := js.Stream(ctx, bus.ClickStream); {
	case err == nil:
		existing := stream.CachedInfo().Config
		replicas[0], sizes = existing.Replicas, []int64{existing.MaxBytes}
	case errors.Is(err, jetstream.ErrStreamNotFound):
		for size := int64(maxStreamBytes); size >= minStreamBytes; size /= 2 {
			sizes = append(sizes, size)
		}
	default:
		return err
	}
	if clustered && replicas[0] < wantedReplicas {
		replicas = slices.Insert(replicas, 0, wantedReplicas)
	}
	var err error
	for _, config.Replicas = range replicas {
		for _, config.MaxBytes = range sizes {
			if _, err = js.CreateOrUpdateStream(ctx, config); !askedTooMuch(err) {
				return err
			}
		}
	}
	return err
}

// The servers' codes for a stream that is too large or has too many replicas.
const (
	codeNoPeers               jetstream.ErrorCode = 10005
	codeAccountExceeded       jetstream.ErrorCode = 10002
	codeInsufficientResources jetstream.ErrorCode = 10023
	codeStorageExceeded       jetstream.ErrorCode = 10047
	codeReplicasNotSupported  jetstream.ErrorCode = 10074
	codeStreamLimitExceeded   jetstream.ErrorCode = 10122
)

func askedTooMuch(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains([]jetstream.ErrorCode{
		codeNoPeers, codeAccountExceeded, codeInsufficientResources,
		codeStorageExceeded, codeReplicasNotSupported, codeStreamLimitExceeded,
	}, refusal.ErrorCode)
}
