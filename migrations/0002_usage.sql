-- No foreign key: usage outlives its account, and accounts from YAML or tokens have no row.
CREATE TABLE usage_hours (
    hour                   BIGINT NOT NULL,
    account                TEXT   NOT NULL,
    route                  TEXT   NOT NULL,
    month                  BIGINT NOT NULL, -- as 202405; the engines share no calendar function
    calls                  BIGINT NOT NULL,
    refusals               BIGINT NOT NULL,
    errors                 BIGINT NOT NULL,
    cost                   BIGINT NOT NULL,
    busiest_minute         BIGINT NOT NULL,
    -- Over all routes, as it stood when this row was written: take the largest among the account's rows.
    account_busiest_minute BIGINT NOT NULL,
    PRIMARY KEY (hour, account, route)
);
CREATE INDEX usage_hours_by_account ON usage_hours (account, hour, route);

-- Working totals behind the busiest minutes, kept for a few days. Each call is here twice:
-- under its route, and under a name that stands for all routes.
CREATE TABLE usage_minutes (
    minute  BIGINT NOT NULL,
    account TEXT   NOT NULL,
    route   TEXT   NOT NULL,
    calls   BIGINT NOT NULL,
    PRIMARY KEY (minute, account, route)
);

CREATE TABLE quotas (
    counter    TEXT   NOT NULL, -- 128 bits, in hex
    slot       BIGINT NOT NULL,
    amount     BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (counter, slot)
);
CREATE INDEX quotas_by_expiry ON quotas (expires_at);

-- The last batch from each node, by which a repeated one is known.
CREATE TABLE last_batches (
    node       TEXT   NOT NULL PRIMARY KEY,
    sequence   BIGINT NOT NULL,
    written_at BIGINT NOT NULL
);
