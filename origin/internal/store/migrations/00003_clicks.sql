-- +goose Up

-- Clicks per link and quarter of an hour, which is fine enough for every time zone's days.
-- A foreign key would cost a lookup per row and let one stray id fail a whole fold.
CREATE TABLE click_totals (
    link_id bigint,
    quarter timestamptz,
    clicks  bigint NOT NULL,
    bots    bigint NOT NULL,
    PRIMARY KEY (link_id, quarter)
) WITH (fillfactor = 70); -- room to update a row in its page, which spares the index

-- The batches that click_totals includes. Numbers that follow each other merge into one range.
-- The edge is no part of the key, since a spool may be sent again under a new token.
CREATE TABLE click_batches (
    boot       bigint PRIMARY KEY,
    numbers    int8multirange NOT NULL DEFAULT '{}',
    counted_at timestamptz NOT NULL DEFAULT now()
);
