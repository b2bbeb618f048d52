-- One row: for how many microseconds running nodes have held idempotency records. It advances by time that nodes
-- measure, never by the time of day, so a wrong clock cannot make a record expire early.
CREATE TABLE idempotency_clock (elapsed BIGINT NOT NULL);
INSERT INTO idempotency_clock (elapsed) VALUES (0);

-- One row for each Idempotency-Key whose call was sent upstream, or is about to be.
CREATE TABLE idempotency_records (
    id          TEXT   NOT NULL PRIMARY KEY, -- SHA-256 of the caller, the route and the key, in hex
    fingerprint TEXT   NOT NULL,             -- SHA-256 of the request, in hex
    attempt     TEXT   NOT NULL,             -- 128 random bits, in hex; only this attempt may change the row
    answer_by   BIGINT NOT NULL,             -- on idempotency_clock; with no reply by then, the outcome is unknown
    expires_at  BIGINT NOT NULL,             -- on idempotency_clock
    reply       BYTEA                        -- in postcard's format; null until the upstream has answered
);
CREATE INDEX idempotency_records_by_expiry ON idempotency_records (expires_at);
