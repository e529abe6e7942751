package clicks

import (
	"fmt"

	"waypost/shared/wire"
)

// MaxSegmentBytes bounds the sum of the Size of a batch's segments.
const MaxSegmentBytes = wire.MaxBody - 1<<10

const batchVersion = 1

// BatchID tells a batch from every other, so that it counts once however often it is
// delivered, and under whichever token.
type BatchID struct {
	// Boot is 63 random bits, drawn each time the edge starts. Other edges cannot read it,
	// so they cannot use up its numbers.
	Boot int64
	// Number counts that boot's batches from 1.
	Number int64
}

// Batch is what an edge recorded in about a tenth of a second.
type Batch struct {
	ID     BatchID
	Clicks []Click
}

// Seal encodes segments as one batch.
func Seal(id BatchID, segments []*Segment) []byte {
	size := 32
	for _, s := range segments {
		size += s.Size()
	}
	body := wire.AppendInt(wire.AppendInt(make([]byte, 0, size), id.Boot), id.Number)
	for _, s := range segments {
		body = wire.AppendText(body, s.data)
	}
	return wire.Seal(batchVersion, body)
}

// Decode reverses Seal, reusing b's slice. The clicks' strings share one block of memory.
func (b *Batch) Decode(data []byte) error {
	in, err := wire.Open(batchVersion, data)
	if err != nil {
		return fmt.Errorf("decode click batch: %w", err)
	}
	b.ID, b.Clicks = BatchID{Boot: in.Int(), Number: in.Int()}, b.Clicks[:0]
	// The upper limit leaves room for the half-open ranges in which ingest keeps numbers.
	if b.ID.Number < 1 || b.ID.Number > 1<<62 {
		in.Fail()
	}
	for in.More() {
		if b.Clicks, err = appendDecoded(b.Clicks, in.Text()); err != nil {
			return fmt.Errorf("decode click batch: %w", err)
		}
	}
	if err := in.Err(); err != nil {
		return fmt.Errorf("decode click batch: %w", err)
	}
	return nil
}
