package feed

import (
	"fmt"

	"waypost/shared/link"
	"waypost/shared/wire"
)

// MaxLookupKeys is the most keys in one lookup, and MaxHotKeys in a hot set.
const (
	MaxLookupKeys = 256
	MaxHotKeys    = 10_000
)

// Copy is a row read outside the feed. It was the link's newest version at ReadAt.
type Copy struct {
	ReadAt Position
	Row
}

// Lookup is the origin's answer to a list of keys, from one database snapshot.
type Lookup struct {
	Installation Installation
	// Head is where the feed stood in that snapshot.
	Head Position
	// Answered is how many of the keys, from the first on, the answer covers. It is less
	// than all only when their rows would pass MaxRowBytes.
	Answered int
	// Links has the rows of those keys, tombstones included. A key without one is absent.
	Links []Row
}

const (
	lookupVersion = 1
	keysVersion   = 1
)

// Encode returns the answer as it travels over HTTP.
func (l *Lookup) Encode() []byte {
	body := wire.AppendInt(nil, l.Installation)
	body = wire.AppendInt(body, l.Head.Epoch)
	body = wire.AppendInt(body, l.Head.Number)
	body = wire.AppendInt(body, l.Answered)
	return wire.Seal(lookupVersion, appendList(body, l.Links))
}

// DecodeLookup reverses Encode.
func DecodeLookup(data []byte) (*Lookup, error) {
	in, err := wire.Open(lookupVersion, data)
	if err != nil {
		return nil, fmt.Errorf("decode lookup: %w", err)
	}
	l := &Lookup{
		Installation: Installation(in.Int()),
		Head:         Position{Epoch: Epoch(in.Int()), Number: Number(in.Int())},
		Answered:     int(in.Int()),
	}
	if l.Links, err = readList[Row](&in); err == nil {
		err = in.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("decode lookup: %w", err)
	}
	return l, nil
}

// EncodeKeys encodes the keys of a lookup or a hot set, leaving out any at the end that
// would not fit one envelope.
func EncodeKeys(keys []link.Key) []byte {
	var body []byte
	for _, key := range keys {
		if len(body)+rowOverhead+len(key.Code) > MaxRowBytes {
			break
		}
		body = wire.AppendText(wire.AppendInt(body, key.Domain), key.Code)
	}
	return wire.Seal(keysVersion, body)
}

// DecodeKeys reverses EncodeKeys. It refuses more than limit keys, and codes that cannot exist.
func DecodeKeys(data []byte, limit int) ([]link.Key, error) {
	in, err := wire.Open(keysVersion, data)
	if err != nil {
		return nil, fmt.Errorf("decode keys: %w", err)
	}
	var keys []link.Key
	for in.More() {
		key := link.Key{Domain: readDomainID(&in), Code: in.Text()}
		if keys = append(keys, key); len(keys) > limit || !link.Storable(key.Code) {
			in.Fail()
		}
	}
	if err := in.Err(); err != nil {
		return nil, fmt.Errorf("decode up to %d keys: %w", limit, err)
	}
	return keys, nil
}
