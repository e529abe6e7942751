-- +goose Up

-- The latest report of each edge's last boot, and of its other boots heard from lately.
CREATE TABLE edge_reports (
    edge_id bigint,
    boot    bigint,
    seen_at timestamptz NOT NULL,
    report  json NOT NULL,
    PRIMARY KEY (edge_id, boot)
) WITH (fillfactor = 30); -- every row is rewritten each second

-- When an origin last began to record reports after a gap. Silence before then proves nothing.
CREATE TABLE report_watch (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    since  timestamptz NOT NULL
);

-- The links most clicked in each running origin's share of the ingest. Origins rewrite
-- their rows from memory, so a crash loses nothing.
CREATE UNLOGGED TABLE hot_shares (
    origin_id bigint PRIMARY KEY,
    shared_at timestamptz NOT NULL,
    link_ids  bigint[] NOT NULL,
    scores    real[] NOT NULL
);
