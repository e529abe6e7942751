package codes

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
)

const (
	// numbers is how many codes lie under one prefix.
	numbers = 62 * 62 * 62 * 62 * 62 * 62
	// Two halves of 18 bits are the least that cover numbers.
	halfBits = 18
	halfMask = 1<<halfBits - 1
	rounds   = 10
)

// permutation is a keyed shuffle of [0, numbers), a different one for each prefix.
// Claimed blocks are recorded before the shuffle, so any change to it would make an
// existing installation walk over codes that it has issued.
type permutation struct {
	aes cipher.Block
	// buf is a field because a local one would escape to the heap on every call.
	buf [aes.BlockSize]byte
}

// apply walks n's cycle until it is back in range, which takes 1.2 steps on average.
func (p *permutation) apply(prefix byte, n uint64) uint64 {
	for {
		if n = p.feistel(prefix, n); n < numbers {
			return n
		}
	}
}

func (p *permutation) feistel(prefix byte, n uint64) uint64 {
	left, right := n>>halfBits, n&halfMask
	for round := range byte(rounds) {
		p.buf = [aes.BlockSize]byte{Length, prefix, round}
		binary.BigEndian.PutUint64(p.buf[8:], right)
		p.aes.Encrypt(p.buf[:], p.buf[:])
		left, right = right, left^binary.BigEndian.Uint64(p.buf[:])&halfMask
	}
	return left<<halfBits | right
}
