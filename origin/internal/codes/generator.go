// Package codes makes the codes of new links: generated ones that are hard to guess
// and never repeat, and aliases that people choose.
package codes

import (
	"context"
	"crypto/aes"
	"fmt"
	"strings"
	"unicode"
)

const (
	// Alphabet holds the characters of a code, in the order in which they are taken as prefixes.
	Alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	// Length is a generated code's length, with its prefix.
	Length = 7
	// BlockSize is how many numbers an origin claims at once.
	BlockSize = 10_000
	// BlocksPerPrefix is how many blocks lie under one prefix.
	BlocksPerPrefix = numbers / BlockSize
	// KeySize is the length in bytes of a generator's key.
	KeySize = 32
)

// Block is a run of BlockSize numbers under a prefix that one origin alone may use.
type Block struct {
	Prefix byte
	// Index is below BlocksPerPrefix.
	Index int32
}

// Generator issues codes. It is safe for concurrent use.
type Generator struct {
	claim func(context.Context) (Block, error)

	// turn guards the fields below. Unlike with a mutex, a caller can give up waiting
	// for it while another is stuck in claim.
	turn      chan struct{}
	shuffle   permutation
	prefix    byte
	next, end uint64
}

// NewGenerator returns a Generator that calls claim whenever it needs a block. The key
// must stay the same for the life of the installation.
func NewGenerator(key []byte, claim func(context.Context) (Block, error)) (*Generator, error) {
	if len(key) != KeySize {
		return nil, fmt.Errorf("the code key has %d bytes and needs %d", len(key), KeySize)
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, fmt.Errorf("use the code key: %w", err)
	}
	return &Generator{claim: claim, turn: make(chan struct{}, 1), shuffle: permutation{aes: block}}, nil
}

// Next returns a code that no generator has returned before. It holds a capital
// letter, so it cannot meet an alias.
func (g *Generator) Next(ctx context.Context) (string, error) {
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-ctx.Done():
		return "", fmt.Errorf("wait for a code: %w", ctx.Err())
	}
	for {
		if g.next == g.end {
			if err := g.refill(ctx); err != nil {
				return "", err
			}
		}
		code := spell(g.prefix, g.shuffle.apply(g.prefix, g.next))
		g.next++
		if strings.ContainsFunc(code, unicode.IsUpper) {
			return code, nil
		}
	}
}

func (g *Generator) refill(ctx context.Context) error {
	block, err := g.claim(ctx)
	if err != nil {
		return fmt.Errorf("generate a code: %w", err)
	}
	if block.Index < 0 || block.Index >= BlocksPerPrefix || strings.IndexByte(Alphabet, block.Prefix) < 0 {
		return fmt.Errorf("generate a code: there is no block %d under the prefix %q", block.Index, block.Prefix)
	}
	g.prefix, g.next = block.Prefix, uint64(block.Index)*BlockSize
	g.end = g.next + BlockSize
	return nil
}

func spell(prefix byte, n uint64) string {
	code := [Length]byte{prefix}
	for i := Length - 1; i > 0; i-- {
		code[i] = Alphabet[n%uint64(len(Alphabet))]
		n /= uint64(len(Alphabet))
	}
	return string(code[:])
}
