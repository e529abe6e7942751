package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"waypost/origin/internal/codes"
)

// ErrCodesUsedUp reports that every prefix is as full as it may get.
var ErrCodesUsedUp = error(&Refusal{
	Field:   "alias",
	Message: "every prefix of generated codes is 1% used, and more would make codes easy to guess; choose an alias",
})

// blocksPerPrefix keeps a guess at a code from hitting more than once in a hundred tries.
const blocksPerPrefix = codes.BlocksPerPrefix / 100

// ClaimBlock takes a block that no origin has had. It picks at random, so that a
// database restored from a backup is unlikely to hand out a block that it has forgotten.
func (s *Store) ClaimBlock(ctx context.Context) (codes.Block, error) {
	ctx, cancel := context.WithTimeout(ctx, CallTimeout)
	defer cancel()
	for {
		prefix, err := s.openPrefix(ctx)
		if err != nil {
			return codes.Block{}, fmt.Errorf("claim a block of codes: %w", err)
		}
		block := codes.Block{Prefix: prefix[0], Index: rand.Int32N(codes.BlocksPerPrefix)}
		tag, err := s.pool.Exec(ctx, `
			WITH won AS (
				INSERT INTO code_blocks (prefix, block) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING prefix
			)
			UPDATE code_prefixes SET claimed = claimed + 1 WHERE prefix IN (SELECT prefix FROM won)`,
			prefix, block.Index)
		if err != nil {
			return codes.Block{}, fmt.Errorf("claim a block of codes: %w", err)
		}
		if tag.RowsAffected() == 1 {
			return block, nil
		}
	}
}

// openPrefix returns a prefix with room, taking the next free one when none has any.
// Origins that race to take one choose the same, and share it.
func (s *Store) openPrefix(ctx context.Context) (string, error) {
	var prefix string
	err := s.pool.QueryRow(ctx, `
		WITH open AS (
			SELECT prefix FROM code_prefixes WHERE claimed < $1 ORDER BY random() LIMIT 1
		), taken AS (
			INSERT INTO code_prefixes (prefix)
			SELECT letter FROM string_to_table($2, NULL) WITH ORDINALITY AS alphabet (letter, place)
			WHERE NOT EXISTS (SELECT FROM open) AND letter NOT IN (SELECT prefix FROM code_prefixes)
			ORDER BY place LIMIT 1
			ON CONFLICT (prefix) DO UPDATE SET claimed = code_prefixes.claimed
			RETURNING prefix
		)
		SELECT prefix FROM open UNION ALL SELECT prefix FROM taken`,
		blocksPerPrefix, codes.Alphabet).Scan(&prefix)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", ErrCodesUsedUp
	}
	return prefix, err
}
