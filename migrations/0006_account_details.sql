ALTER TABLE accounts ADD COLUMN starts TEXT; -- a date such as 2030-01-31; null stands for the day of creation, in UTC
ALTER TABLE accounts ADD COLUMN attributes TEXT NOT NULL DEFAULT '{}'; -- a JSON object

ALTER TABLE api_keys ADD COLUMN label TEXT;  -- the key's name
ALTER TABLE api_keys ADD COLUMN prefix TEXT; -- the start of the key; null for a key that was made before this column
ALTER TABLE api_keys ADD COLUMN scopes TEXT; -- a JSON list; null for a key that may do all that its plan may
CREATE INDEX api_keys_by_hash ON api_keys (hash);

-- A table of its own, because keys in the YAML have no row, and because a use must not be a change in the feed.
CREATE TABLE key_uses (
    hash         TEXT   NOT NULL PRIMARY KEY, -- SHA-256 of the key, in hex
    last_used_at BIGINT NOT NULL
);
