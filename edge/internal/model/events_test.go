package model

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"waypost/edge/internal/feedtest"
	"waypost/shared/feed"
	"waypost/shared/link"
)

type event struct {
	weight int
	happen func()
}

// mix gives each run its own odds, and leaves some events out. A rare breach tends to need
// much of one thing and none of another.
func (w *world) mix() []event {
	events := []event{
		{30, w.write}, {10, w.publish}, {12, w.deliver}, {6, w.warmRedis}, {8, w.trim}, {2, w.warm},
		{8, w.poll}, {3, w.sync}, {3, w.refill}, {2, w.limitPages}, {2, w.toggleOutage}, {2, w.tick},
		{2, w.overtake}, {1, w.failOver},
		{3, w.takeBackup}, {1, w.restore}, {1, w.newEpoch}, {1, w.restart}, {1, w.replaceEdge},
	}
	for i := range events {
		events[i].weight *= pick(w, 0, 1, 1, 1, 3)
	}
	return append(events, event{5, w.write}, event{2, w.poll}, event{4, w.audit}, event{pick(w, 10, 40), w.visit})
}

func (w *world) step() {
	total := 0
	for _, e := range w.events {
		total += e.weight
	}
	n := w.random.IntN(total)
	for _, e := range w.events {
		if n -= e.weight; n < 0 {
			e.happen()
			return
		}
	}
}

// play runs events that seldom line up by chance, all on one link, and leaves some out.
func (w *world) play(key link.Key, events ...func()) {
	defer func(dwell int) { w.dwell = dwell }(w.dwell)
	for _, happen := range events {
		if w.focus, w.dwell = key, 100; w.chance(90) {
			happen()
		}
	}
}

// overtake lets a lookup race ahead of the feed.
func (w *world) overtake() {
	w.play(w.key(), w.write, w.publish, w.write, w.visit, w.trim, w.deliver, w.visit)
}

// failOver loses changes that the edge hears of only by a lookup, or by a late page.
func (w *world) failOver() {
	fresh := feedtest.Key(fmt.Sprint("new", len(w.keys)))
	w.keys = append(w.keys, fresh)
	writeOther := func() { w.focus = w.keys[0]; w.write() }
	latePage := func() { w.duringNextCall = w.deliver }
	w.play(fresh, w.sync, w.takeBackup, writeOther, writeOther, w.publish, w.warm, w.restore,
		pick(w, latePage, w.tick), w.write, w.sync, w.trim, w.visit)
}

// write creates, edits, pins or deletes a link.
func (w *world) write() {
	key := w.key()
	if key.Domain == lateDomain && newest(w.history, key) == nil {
		w.origin.PutDomain(feed.Domain{ID: lateDomain, Host: lateHost})
		w.history = append(w.history, &version{})
	}
	v := &version{key: key, serial: len(w.versions)}
	row := w.origin.PutLink(link.Link{
		Key: key, URL: "https://e.com", Deleted: w.chance(15), Pinned: w.chance(15),
		ExpiresAt: time.Unix(int64(v.serial), 0), // which a tombstone keeps too
	})
	w.versions, w.history = append(w.versions, v), append(w.history, v)
	w.note("write %v@%d, pinned %t", key, row.Number, row.Pinned)
}

// publish is a replicator's page or heartbeat. There may be several, at different positions.
func (w *world) publish() {
	from := w.published
	if w.chance(30) {
		from = feed.Number(w.random.IntN(len(w.history) + 1))
	} else if w.mirror != nil && w.chance(30) {
		from = w.mirror.Status().Position
	}
	page := w.origin.Page(from)
	w.published, w.bus = page.To, append(w.bus, page)
}

// deliver brings any page, however old. Those that it never picks are lost.
func (w *world) deliver() {
	pages := w.bus
	if w.chance(50) { // most pages at random would be no news, or a gap
		at := w.mirror.Status().Position
		pages = slices.DeleteFunc(slices.Clone(pages), func(p *feed.Page) bool { return p.From > at || p.To <= at })
	}
	if len(pages) > 0 {
		page := pick(w, pages...)
		w.note("pushed %s: %v", describe(page), w.mirror.ApplyPushed(page))
	}
}

// warmRedis is another edge's lookup.
func (w *world) warmRedis() {
	if answer, err := w.origin.Lookup(w.t.Context(), []link.Key{w.key()}); err == nil && len(answer.Links) > 0 {
		w.Put([]feed.Copy{{ReadAt: answer.Head, Row: answer.Links[0]}})
	}
}

func (w *world) trim() {
	w.troubles++
	before := w.mirror.Status()
	w.mirror.Trim()
	status := w.mirror.Status()
	w.note("trimmed to %d links, floor %d", status.Links, status.Floor)
	w.seen["evicted"] += int(before.Links - status.Links)
	if status.Bytes > w.budget && slices.ContainsFunc(w.held(), func(row feed.Row) bool { return row.Number <= status.Position }) {
		w.breach("the budget", "%d bytes are held, and some could go", status.Bytes)
	}
}

// warm takes a hot set, in which a key may repeat.
func (w *world) warm() {
	keys := w.mirror.SetHot([]link.Key{w.key(), w.key(), w.key()})
	w.note("hot set %v", keys)
	_, _ = w.load(keys) // the next round makes good a failure
}

func (w *world) poll() {
	w.troubles++ // it may evict, or begin a rebuild
	_, _ = w.advance()
}

func (w *world) sync() {
	w.troubles++
	_ = w.catchUp()
}

// impatient is a context under which the world moves on whenever its holder waits, and
// which ends at the third wait.
type impatient struct {
	context.Context
	w      *world
	waits  int
	cancel func()
}

func (c *impatient) Done() <-chan struct{} {
	if c.waits++; c.waits == 3 {
		c.cancel()
	}
	c.w.meanwhile()
	c.w.poll()
	return c.Context.Done()
}

func (w *world) refill() {
	if w.refilling {
		return
	}
	w.troubles++
	w.refilling = true
	ctx, cancel := context.WithCancel(w.t.Context())
	defer cancel()
	wasPartial := w.mirror.Status().Floor > 0
	err := w.mirror.Refill(&impatient{Context: ctx, w: w, cancel: cancel}, w)
	w.refilling = false
	w.note("refilled: %v, %s", err, w.mirror.State())
	if err == nil && w.budget == roomForAll && w.mirror.Status().Floor > 0 {
		w.breach("convergence", "the refill gave up, though all links fit")
	}
	if wasPartial && w.mirror.Status().Complete() {
		w.seen["refilled"]++
	}
}

func (w *world) limitPages() { w.origin.SetPageLimit(pick(w, 1, 2, 3, 1000)) }

func (w *world) toggleOutage() { w.setOutage(!w.outage && w.chance(50)) }

func (w *world) setOutage(on bool) {
	w.troubles++
	w.note("outage %t", on)
	w.origin.SetOutage(nil)
	if w.outage = on; on {
		w.origin.SetOutage(errOutage)
	}
}

func (w *world) tick() { time.Sleep(time.Second) }

func (w *world) takeBackup() {
	w.backups = append(w.backups, backup{w.origin.Snapshot(), len(w.history)})
}

// restore goes back to a backup, mostly a recent one as in a failover, and drops the later ones.
func (w *world) restore() {
	w.backups = w.backups[:pick(w, len(w.backups), len(w.backups), 1+w.random.IntN(len(w.backups)))]
	b := w.backups[len(w.backups)-1]
	w.endEpoch()
	w.restores++
	for _, v := range w.history[b.changes:] {
		v.lostIn = w.restores
	}
	w.history = slices.Clone(w.history[:b.changes])
	w.origin.Restore(b.Snapshot)
	w.note("restore to %d", b.changes)
}

func (w *world) newEpoch() {
	w.endEpoch()
	w.origin.NewEpoch()
	w.note("new epoch")
}

func (w *world) endEpoch() {
	w.troubles++
	w.epochs[w.origin.Epoch()] = w.history
}

func (w *world) restart() {
	if w.depth > 0 {
		return
	}
	require.NoError(w.t, w.mirror.Close())
	w.open()
}

// replaceEdge starts an edge with an empty folder, which owes nothing to the last one's visitors.
func (w *world) replaceEdge() {
	if w.depth > 0 {
		return
	}
	require.NoError(w.t, w.mirror.Close())
	require.NoError(w.t, os.RemoveAll(w.dir))
	w.note("a new edge")
	w.confirmed = moment{}
	clear(w.served)
	w.open()
}

func (w *world) visit() { w.click(w.key()) }

// converge stops the faults. Every link must then be served in its newest version.
func (w *world) converge() {
	w.interleave, w.duringNextCall = 0, nil
	w.setOutage(false)
	if err := w.catchUp(); err != nil && w.catchUp() != nil { // giving up a rebuild is an error once
		w.breach("convergence", "cannot catch up: %v", err)
	}
	w.refill()
	if w.budget == roomForAll && !w.mirror.Status().Complete() {
		w.breach("convergence", "all links fit, but the replica stays partial")
	}
	for _, key := range w.keys {
		w.click(key)
		w.trim()
	}
	w.audit()
}
