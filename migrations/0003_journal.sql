-- Batches of usage and quotas that are saved, but not yet added to those tables.
CREATE TABLE journal (
    node     TEXT   NOT NULL, -- empty for a part of several batches that have been summed
    sequence BIGINT NOT NULL,
    batch    BYTEA  NOT NULL, -- in postcard's format; SQLite keeps a blob as it is, whatever the type is called
    PRIMARY KEY (node, sequence)
);

-- One row. Whoever folds the journal into the tables, or resets a counter, holds its lock.
CREATE TABLE journal_folds (steps BIGINT NOT NULL);
INSERT INTO journal_folds (steps) VALUES (0);
