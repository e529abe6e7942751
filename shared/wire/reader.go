// Package wire holds what Waypost's binary formats have in common: a cursor that
// cannot read past its input, and a versioned zstd envelope.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that are cut short or are not in the expected format.
var ErrMalformed = errors.New("malformed data")

// Reader consumes fields from a string without allocating. After a failed read
// every further read returns zero, so callers check Err once at the end.
type Reader struct {
	rest   string
	failed bool
}

// NewReader returns a Reader at the start of data.
func NewReader(data string) Reader { return Reader{rest: data} }

// More reports whether unread bytes remain.
func (r *Reader) More() bool { return r.rest != "" }

// Fail marks the input as malformed, for a value that the caller finds out of range.
func (r *Reader) Fail() { r.rest, r.failed = "", true }

// Err returns ErrMalformed if a read failed or bytes are left over.
func (r *Reader) Err() error {
	if r.failed || r.More() {
		return ErrMalformed
	}
	return nil
}

// Int reads a number written by AppendInt.
func (r *Reader) Int() int64 {
	if r.rest != "" && r.rest[0] < 0x80 { // most numbers in a row, which every click decodes
		v := r.rest[0]
		r.rest = r.rest[1:]
		return int64(v)
	}
	v, n := binary.Uvarint([]byte(r.rest[:min(len(r.rest), binary.MaxVarintLen64)]))
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return int64(v) //nolint:gosec // reverses the conversion in AppendInt
}

// Text reads a string written by AppendText. The result shares the input's memory.
func (r *Reader) Text() string {
	n := r.Int()
	if n < 0 || n > int64(len(r.rest)) {
		r.Fail()
		return ""
	}
	s := r.rest[:n]
	r.rest = r.rest[n:]
	return s
}

// AppendInt appends v as a varint, which is short for small non-negative numbers.
func AppendInt[T ~int64 | ~int32 | ~int](dst []byte, v T) []byte {
	return binary.AppendUvarint(dst, uint64(v)) //nolint:gosec // negative numbers survive the round trip
}

// AppendText appends s behind its length.
func AppendText[T ~string | ~[]byte](dst []byte, s T) []byte {
	return append(AppendInt(dst, len(s)), s...)
}
