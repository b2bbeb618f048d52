-- One row. Each batch with quotas takes the next position and holds this row's lock until it commits,
-- so positions become visible in order.
CREATE TABLE quota_feed (position BIGINT NOT NULL);
INSERT INTO quota_feed (position) VALUES (0);

-- The quotas of the last few batches, from which nodes learn each other's use. The journal has them too.
CREATE TABLE recent_quotas (
    position BIGINT NOT NULL PRIMARY KEY,
    node     TEXT   NOT NULL,
    sequence BIGINT NOT NULL,
    batch    BYTEA  NOT NULL -- as in the journal
);

-- One row: the time by which old rows are deleted. It follows the nodes' clocks, but cannot jump. 0 means not set yet.
CREATE TABLE retention_clock (moment BIGINT NOT NULL);
INSERT INTO retention_clock (moment) VALUES (0);

CREATE INDEX counter_resets_by_counter ON counter_resets (counter);

-- The retention clock when the row was last written. A node whose clock is far behind writes rows that only look old.
ALTER TABLE usage_hours ADD COLUMN stored_at BIGINT NOT NULL DEFAULT 0;

-- The calls that a quota would count. It is null for an hour with calls from before this column existed.
ALTER TABLE usage_hours ADD COLUMN billed BIGINT;

-- What each account used of each quota in each of its periods: the lines of an invoice.
CREATE TABLE usage_periods (
    starts_at  BIGINT NOT NULL,
    account    TEXT   NOT NULL,
    quota      TEXT   NOT NULL,
    route      TEXT   NOT NULL, -- empty unless the quota is a route's own
    period     TEXT   NOT NULL, -- such as month
    first_day  BIGINT NOT NULL, -- the period's first local day, as that day's midnight in UTC
    ends_at    BIGINT NOT NULL,
    used       BIGINT NOT NULL,
    -- The next two are as they were at the last call, which was at called_at.
    plan       TEXT   NOT NULL,
    included   BIGINT NOT NULL,
    called_at  BIGINT NOT NULL,
    stored_at  BIGINT NOT NULL, -- as in usage_hours
    PRIMARY KEY (starts_at, account, quota, route, period)
);
CREATE INDEX usage_periods_by_account ON usage_periods (account, starts_at);
