package hot

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"waypost/origin/internal/store"
	"waypost/shared/feed"
	"waypost/shared/link"
)

const (
	// A click scores 1, which halves every halfLife. A lone click is forgotten after five.
	halfLife = time.Minute
	minScore = 1.0 / 32

	// A tally that reaches maxScored links keeps the best keptScored.
	maxScored  = 16 * feed.MaxHotKeys
	keptScored = 4 * feed.MaxHotKeys
)

type scored struct {
	link  link.ID
	score float32
}

func fade(age time.Duration) float32 {
	return float32(math.Exp2(-float64(max(age, 0)) / float64(halfLife)))
}

// best returns up to limit links that are not forgotten, the highest score first.
func best(scores map[link.ID]float32, limit int) []scored {
	ranked := make([]scored, 0, len(scores))
	for id, score := range scores {
		if score >= minScore {
			ranked = append(ranked, scored{id, score})
		}
	}
	slices.SortFunc(ranked, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.link, a.link)) })
	return ranked[:min(limit, len(ranked))]
}

// Tally scores the clicks that one origin ingests, in bounded memory.
type Tally struct {
	mu     sync.Mutex
	scores map[link.ID]float32
}

// NewTally returns an empty tally.
func NewTally() *Tally { return &Tally{scores: map[link.ID]float32{}} }

// Add scores links' new clicks.
func (t *Tally) Add(clicks iter.Seq2[link.ID, int]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, count := range clicks {
		if t.scores[id] += float32(count); len(t.scores) == maxScored {
			t.trim(1)
		}
	}
}

// trim keeps the best links, with their scores multiplied by factor, and returns them in order.
func (t *Tally) trim(factor float32) []scored {
	kept := best(t.scores, keptScored)
	clear(t.scores)
	for i := range kept {
		kept[i].score *= factor
		t.scores[kept[i].link] = kept[i].score
	}
	return kept
}

// age lets time pass and returns the best links.
func (t *Tally) age(by time.Duration) (share store.HotShare) {
	t.mu.Lock()
	defer t.mu.Unlock()
	kept := t.trim(fade(by))
	for _, s := range kept[:min(len(kept), feed.MaxHotKeys)] {
		share.Links, share.Scores = append(share.Links, s.link), append(share.Scores, s.score)
	}
	return share
}
