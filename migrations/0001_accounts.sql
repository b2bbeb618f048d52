-- Every migration runs on both SQLite and PostgreSQL, so it keeps to BIGINT and TEXT.
-- Times are microseconds since the Unix epoch.

-- One row. Each change takes the next revision and holds this row's lock until it commits,
-- so revisions become visible in order. It starts at 1 because 0 means "nothing loaded yet".
CREATE TABLE feed (revision BIGINT NOT NULL);
INSERT INTO feed (revision) VALUES (1);

CREATE TABLE accounts (
    name       TEXT   NOT NULL PRIMARY KEY,
    plan       TEXT   NOT NULL,
    overrides  TEXT   NOT NULL, -- a JSON object
    suspended  BIGINT NOT NULL, -- 0 or 1
    created_at BIGINT NOT NULL,
    revision   BIGINT NOT NULL  -- of the last change to the account or its keys
);
CREATE UNIQUE INDEX accounts_by_revision ON accounts (revision, name);

CREATE TABLE api_keys (
    account    TEXT   NOT NULL REFERENCES accounts (name) ON DELETE CASCADE,
    id         TEXT   NOT NULL,
    hash       TEXT   NOT NULL, -- SHA-256 of the key, in hex
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    PRIMARY KEY (account, id)
);

-- Kept so that a node hears of a deletion however long it was out of touch.
CREATE TABLE deleted_accounts (
    name     TEXT   NOT NULL PRIMARY KEY,
    revision BIGINT NOT NULL
);
CREATE INDEX deleted_accounts_by_revision ON deleted_accounts (revision);

CREATE TABLE counter_resets (
    revision   BIGINT NOT NULL,
    counter    TEXT   NOT NULL, -- 128 bits, in hex
    created_at BIGINT NOT NULL,
    PRIMARY KEY (revision, counter)
);

CREATE TABLE audit_log (
    revision   BIGINT NOT NULL PRIMARY KEY,
    created_at BIGINT NOT NULL,
    actor      TEXT   NOT NULL,
    action     TEXT   NOT NULL,
    subject    TEXT   NOT NULL,
    detail     TEXT   NOT NULL
);
