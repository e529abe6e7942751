package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// destinations makes a seeded mix of the URLs that people shorten, about 80 bytes on
// average, each already as a browser would write it.
type destinations struct {
	random *rand.Rand
	words  []string
}

func newDestinations(seed uint64) *destinations {
	return &destinations{
		random: rand.New(rand.NewPCG(seed, 0)),
		words: strings.Fields(`autumn bicycle budget camera city climate coffee concert design election festival
			garden guide harbour history jacket kitchen launch library market museum network ocean offer
			podcast recipe report review river school science season summer team ticket travel update winter`),
	}
}

func (d *destinations) next() string {
	site, r := fmt.Sprintf("%s%d.example", d.phrase(1), d.random.IntN(200)), d.random
	switch r.IntN(6) {
	case 0:
		return fmt.Sprintf("https://video.example.com/watch?v=%011x", r.Uint64()>>20)
	case 1:
		return fmt.Sprintf("https://www.%s/%d/%02d/%s", site, 2015+r.IntN(12), 1+r.IntN(12), d.phrase(4+r.IntN(6)))
	case 2:
		return fmt.Sprintf("https://shop.%s/p/%s/%d?utm_source=newsletter&utm_medium=email&utm_campaign=%s",
			site, d.phrase(3), r.IntN(1e8), d.phrase(2))
	case 3:
		return fmt.Sprintf("https://docs.example.net/document/d/%016x%016x/edit?usp=sharing#%s", r.Uint64(), r.Uint64(), d.phrase(1))
	case 4:
		return fmt.Sprintf("https://%s/login?next=%%2F%s%%2F%d&token=%016x", site, d.phrase(2), r.IntN(1e6), r.Uint64())
	default:
		return fmt.Sprintf("https://%s/%s", site, d.phrase(2+r.IntN(3)))
	}
}

func (d *destinations) phrase(length int) string {
	words := make([]string, length)
	for i := range words {
		words[i] = d.words[d.random.IntN(len(d.words))]
	}
	return strings.Join(words, "-")
}
