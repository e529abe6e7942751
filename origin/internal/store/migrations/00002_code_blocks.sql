-- +goose Up

-- The first characters of generated codes that this region uses.
CREATE TABLE code_prefixes (
    prefix  text COLLATE "C" PRIMARY KEY CHECK (prefix ~ '^[A-Za-z0-9]$'),
    -- The number of its rows in code_blocks.
    claimed integer NOT NULL DEFAULT 0
);

INSERT INTO code_prefixes (prefix) SELECT string_to_table('ABCDEFGH', NULL);

-- Blocks that some origin has claimed. None is ever given back.
CREATE TABLE code_blocks (
    prefix text COLLATE "C" REFERENCES code_prefixes,
    block  integer CHECK (block >= 0),
    PRIMARY KEY (prefix, block)
);
