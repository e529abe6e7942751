-- +goose Up
CREATE TABLE installation (
    single     boolean PRIMARY KEY DEFAULT true CHECK (single),
    id         bigint NOT NULL CHECK (id <> 0),
    code_key   bytea NOT NULL CHECK (length(code_key) = 32),
    -- The last base URL that an operator gave, if any.
    base_url   text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Every write that the feed carries locks this row first, so number order is commit order.
CREATE TABLE feed_counter (
    single       boolean PRIMARY KEY DEFAULT true CHECK (single),
    number       bigint NOT NULL DEFAULT 0,
    last_link_id bigint NOT NULL DEFAULT 0,
    epoch        bigint NOT NULL DEFAULT 0,
    -- The server, and this table's own oid, when the epoch was opened.
    server       text NOT NULL DEFAULT '',
    table_oid    oid NOT NULL DEFAULT 0
);

-- The epochs that came before the counter's, each with the last number it kept.
CREATE TABLE epochs (
    id          bigint PRIMARY KEY,
    last_number bigint NOT NULL,
    ended_at    timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE workspaces (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE api_keys (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    workspace_id bigint NOT NULL REFERENCES workspaces,
    name         text NOT NULL,
    hash         bytea NOT NULL UNIQUE,
    operator     boolean NOT NULL DEFAULT false,
    created_at   timestamptz NOT NULL DEFAULT now(),
    revoked_at   timestamptz
);

-- Ids are random, so that a restored database gives no node the id of one it forgot.
CREATE TABLE nodes (
    id         bigint PRIMARY KEY,
    name       text NOT NULL,
    kind       text NOT NULL CHECK (kind IN ('edge', 'replicator')),
    token_hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);
CREATE UNIQUE INDEX nodes_name ON nodes (name) WHERE revoked_at IS NULL;

CREATE TABLE domains (
    id           integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    number       bigint NOT NULL UNIQUE,
    host         text NOT NULL UNIQUE,
    workspace_id bigint NOT NULL REFERENCES workspaces,
    shared       boolean NOT NULL DEFAULT false,
    is_default   boolean NOT NULL DEFAULT false,
    created_at   timestamptz NOT NULL DEFAULT now()
);
CREATE UNIQUE INDEX domains_one_default ON domains (is_default) WHERE is_default;

-- Every index and foreign key here is paid for by each create, so there are few and none.
CREATE TABLE links (
    id              bigint NOT NULL,
    workspace_id    bigint NOT NULL,
    number          bigint NOT NULL,
    created_at      timestamptz NOT NULL,
    updated_at      timestamptz NOT NULL,
    starts_at       timestamptz,
    expires_at      timestamptz,
    deleted_at      timestamptz,
    domain_id       integer NOT NULL,
    redirect_status smallint NOT NULL,
    forward_query   boolean NOT NULL,
    pinned          boolean NOT NULL DEFAULT false,
    code            text COLLATE "C" NOT NULL,
    url             text NOT NULL,
    title           text NOT NULL,
    tags            text[] NOT NULL,
    CONSTRAINT links_pkey PRIMARY KEY (workspace_id, id)
);
CREATE UNIQUE INDEX links_code ON links (code, domain_id);
CREATE UNIQUE INDEX links_number ON links (number);
CREATE INDEX links_pinned ON links (number) WHERE pinned;
-- For naming the hot set's links. Ids rise, so a create only appends to it. The expression
-- keeps the planner from listing a small workspace by walking every link.
CREATE INDEX links_id ON links ((id + 0));

CREATE TABLE idempotency_keys (
    workspace_id bigint NOT NULL,
    key          text COLLATE "C" NOT NULL,
    request_hash bytea NOT NULL,
    outcomes     json NOT NULL, -- not jsonb, which refuses an escaped NUL
    created_at   timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (key, workspace_id)
);
CREATE INDEX idempotency_keys_age ON idempotency_keys (created_at);
