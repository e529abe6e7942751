package spool

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// A frame is the marker, a CRC-32 of the rest, the data's length, the number of clicks,
// and the data. The marker ends in the format's version, and lets a reader find the
// next frame after damage.
const (
	marker     = "WPS1"
	headerSize = len(marker) + 3*4
)

// Batch is a sealed batch of clicks.
type Batch struct {
	Data   []byte
	Clicks int
}

func appendFrame(dst []byte, b Batch) []byte {
	start := len(dst) + len(marker)
	dst = append(dst, marker+"crc "...)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(b.Data))) //nolint:gosec // a batch is under a megabyte
	dst = binary.BigEndian.AppendUint32(dst, uint32(b.Clicks))    //nolint:gosec // likewise
	dst = append(dst, b.Data...)
	binary.BigEndian.PutUint32(dst[start:], crc32.ChecksumIEEE(dst[start+4:]))
	return dst
}

// readFrames returns every whole frame in data, and whether anything else was in it.
func readFrames(data []byte) (batches []Batch, damaged bool) {
	for len(data) > 0 {
		if b, size := readFrame(data); size > 0 {
			batches, data = append(batches, b), data[size:]
			continue
		}
		damaged = true
		next := bytes.Index(data[1:], []byte(marker))
		if next < 0 {
			break
		}
		data = data[1+next:]
	}
	return batches, damaged
}

// readFrame returns the frame at the start of data and its size, which is 0 if there is none.
func readFrame(data []byte) (Batch, int) {
	if len(data) < headerSize || string(data[:len(marker)]) != marker {
		return Batch{}, 0
	}
	header := data[len(marker):]
	size := int64(headerSize) + int64(binary.BigEndian.Uint32(header[4:]))
	if size > int64(len(data)) || binary.BigEndian.Uint32(header) != crc32.ChecksumIEEE(data[len(marker)+4:size]) {
		return Batch{}, 0
	}
	return Batch{Data: data[headerSize:size], Clicks: int(binary.BigEndian.Uint32(header[8:]))}, int(size)
}

// Count returns the number of clicks in batches.
func Count(batches []Batch) (clicks int) {
	for _, b := range batches {
		clicks += b.Clicks
	}
	return clicks
}
