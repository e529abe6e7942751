package mirror

import (
	"waypost/shared/feed"
	"waypost/shared/link"
)

// maxAbsences caps the codes that a partial replica remembers as absent.
const maxAbsences = 65536

// Knowledge is what a mirror knows of a link.
type Knowledge int

const (
	// Unknown means that Redis or the origin must be asked.
	Unknown Knowledge = iota
	// Absent means that there was no such link when the mirror was last caught up.
	Absent
	// Held means that the mirror has the link's row.
	Held
)

// Find is Read that also says whether a link that is not held is known to be absent.
func (m *Mirror) Find(key link.Key, row *feed.Row) (Knowledge, error) {
	g := m.live.Load()
	before := g.Status()
	if held, err := m.Read(key, row); held {
		return Held, nil
	} else if err != nil || m.live.Load() != g || m.Rebuilding() {
		return Unknown, err
	}
	// An eviction or a refill may have run during the read, so both sides of it must agree.
	after := g.Status()
	if before.Complete() && after.Complete() {
		return Absent, nil
	}
	if readAt, ok := g.absences.Get(key); ok && before.Trusts(readAt) && after.Trusts(readAt) {
		return Absent, nil
	}
	return Unknown, nil
}

// A Fill brings the results of one round of lookups to the replica that was in use when
// it began. After a swap they are discarded.
type Fill struct {
	mirror *Mirror
	into   *generation
}

// BeginFill is called before Redis or the origin is asked.
func (m *Mirror) BeginFill() Fill { return Fill{mirror: m, into: m.live.Load()} }

// Epoch is the only epoch whose copies the fill can use.
func (f Fill) Epoch() feed.Epoch { return f.into.Status().Epoch }

// Offer stores those of the copies that the replica can trust.
func (f Fill) Offer(copies []feed.Copy) error {
	f.mirror.using.RLock()
	defer f.mirror.using.RUnlock()
	if len(copies) == 0 || f.mirror.frozen() || f.mirror.live.Load() != f.into {
		return nil
	}
	return f.into.Offer(copies)
}

// NoteAbsent remembers that key, which it keeps, had no link at a position.
func (f Fill) NoteAbsent(key link.Key, readAt feed.Position) { f.into.absences.Add(key, readAt) }

// SetHot takes the hot set, most clicked first. It returns the part that fits beside the
// other rows and is protected from eviction until the next call.
func (m *Mirror) SetHot(keys []link.Key) []link.Key {
	const typicalEntry = 200
	status := m.Status()
	fits := m.budget / 2 / ((status.Bytes + typicalEntry) / (status.Links + 1))
	keys = keys[:min(int64(len(keys)), fits)]
	hot := make(map[link.Key]bool, len(keys))
	for _, key := range keys {
		hot[key] = true
	}
	m.hot.Store(&hot)
	return keys
}
