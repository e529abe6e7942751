package popcache

import (
	"fmt"

	"waypost/shared/feed"
	"waypost/shared/link"
	"waypost/shared/wire"
)

const valueVersion = 1

// entry is a copy as Redis holds it.
type entry struct {
	name  string
	value []byte
}

// keyName includes the epoch, so that a restored database, or another installation on
// the same Redis, starts with no entries.
func keyName(epoch feed.Epoch, key link.Key) string {
	return fmt.Sprintf("waypost:link:%d:%d:%s", epoch, key.Domain, key.Code)
}

func encode(c *feed.Copy) entry {
	value := wire.AppendInt(make([]byte, 0, c.Size()), valueVersion)
	value = wire.AppendInt(value, c.ReadAt.Epoch)
	value = wire.AppendInt(value, c.ReadAt.Number)
	return entry{name: keyName(c.ReadAt.Epoch, c.Key), value: wire.AppendText(value, c.Append(nil))}
}

// decode reports false unless value is a copy of that key from that epoch.
func decode(value string, epoch feed.Epoch, key link.Key) (feed.Copy, bool) {
	in := wire.NewReader(value)
	version := in.Int()
	c := feed.Copy{ReadAt: feed.Position{Epoch: feed.Epoch(in.Int()), Number: feed.Number(in.Int())}}
	ok := version == valueVersion && c.Decode(in.Text()) == nil && in.Err() == nil &&
		c.ReadAt.Epoch == epoch && c.Key == key && 0 < c.Number && c.Number <= c.ReadAt.Number
	return c, ok
}
