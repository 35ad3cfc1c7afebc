-- Schema version 1.

CREATE TABLE events (
    id          INTEGER PRIMARY KEY,
    operator    TEXT NOT NULL,
    round_id    TEXT NOT NULL,
    step        INTEGER NOT NULL,
    kind        INTEGER NOT NULL,
    time_us     INTEGER NOT NULL,
    commitment  BLOB,
    deadline_us INTEGER,
    ends_round  INTEGER NOT NULL,
    envelope    BLOB NOT NULL,
    signature   BLOB NOT NULL,
    event       BLOB NOT NULL,
    identities  BLOB NOT NULL
) STRICT;

-- Settles every race between requests for one round.
CREATE UNIQUE INDEX events_by_step ON events (operator, round_id, step);
-- Makes each seed good for one round.
CREATE UNIQUE INDEX events_by_commitment ON events (commitment) WHERE commitment IS NOT NULL;

CREATE TRIGGER events_no_update BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are insert-only'); END;
CREATE TRIGGER events_no_delete BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'events are insert-only'); END;
-- REPLACE would delete the row in its way without firing the trigger above.
CREATE TRIGGER events_no_replace BEFORE INSERT ON events
WHEN EXISTS (SELECT 1 FROM events WHERE id = NEW.id)
  OR EXISTS (SELECT 1 FROM events WHERE commitment = NEW.commitment)
  OR EXISTS (
    SELECT 1 FROM events WHERE operator = NEW.operator AND round_id = NEW.round_id AND step = NEW.step
  )
BEGIN SELECT RAISE(ABORT, 'events are insert-only'); END;

CREATE TABLE leaves (leaf INTEGER PRIMARY KEY, event_id INTEGER NOT NULL UNIQUE) STRICT;
CREATE TRIGGER leaves_no_update BEFORE UPDATE ON leaves
BEGIN SELECT RAISE(ABORT, 'leaves are insert-only'); END;
CREATE TRIGGER leaves_no_delete BEFORE DELETE ON leaves
BEGIN SELECT RAISE(ABORT, 'leaves are insert-only'); END;
CREATE TRIGGER leaves_no_replace BEFORE INSERT ON leaves
WHEN EXISTS (SELECT 1 FROM leaves WHERE leaf = NEW.leaf OR event_id = NEW.event_id)
BEGIN SELECT RAISE(ABORT, 'leaves are insert-only'); END;

-- The hash of every leaf and every perfect subtree, numbered in the order completed.
CREATE TABLE nodes (number INTEGER PRIMARY KEY, hash BLOB NOT NULL) STRICT;
CREATE TRIGGER nodes_no_update BEFORE UPDATE ON nodes
BEGIN SELECT RAISE(ABORT, 'nodes are insert-only'); END;
CREATE TRIGGER nodes_no_delete BEFORE DELETE ON nodes
BEGIN SELECT RAISE(ABORT, 'nodes are insert-only'); END;
CREATE TRIGGER nodes_no_replace BEFORE INSERT ON nodes
WHEN EXISTS (SELECT 1 FROM nodes WHERE number = NEW.number)
BEGIN SELECT RAISE(ABORT, 'nodes are insert-only'); END;

CREATE TABLE checkpoints (size INTEGER PRIMARY KEY, note TEXT NOT NULL) STRICT;
CREATE TRIGGER checkpoints_no_update BEFORE UPDATE ON checkpoints
BEGIN SELECT RAISE(ABORT, 'checkpoints are insert-only'); END;
CREATE TRIGGER checkpoints_no_delete BEFORE DELETE ON checkpoints
BEGIN SELECT RAISE(ABORT, 'checkpoints are insert-only'); END;
CREATE TRIGGER checkpoints_no_replace BEFORE INSERT ON checkpoints
WHEN EXISTS (SELECT 1 FROM checkpoints WHERE size = NEW.size)
BEGIN SELECT RAISE(ABORT, 'checkpoints are insert-only'); END;

-- Zeros, written over what a failed commit left in the write-ahead log. Otherwise empty.
CREATE TABLE padding (zeros BLOB) STRICT;

-- The tables below can be rebuilt from the events. Triggers keep the first two, so that a whole
-- batch of events is one statement. The sequencer keeps the rest.

CREATE TABLE awaiting (event_id INTEGER PRIMARY KEY) STRICT;

CREATE TRIGGER event_awaits AFTER INSERT ON events
BEGIN INSERT INTO awaiting VALUES (NEW.id); END;
CREATE TRIGGER event_sequenced AFTER INSERT ON leaves
BEGIN DELETE FROM awaiting WHERE event_id = NEW.event_id; END;

CREATE TABLE open_rounds (
    operator    TEXT NOT NULL,
    round_id    TEXT NOT NULL,
    deadline_us INTEGER NOT NULL,
    PRIMARY KEY (operator, round_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX open_rounds_by_deadline ON open_rounds (deadline_us);

CREATE TRIGGER round_opens AFTER INSERT ON events WHEN NEW.deadline_us IS NOT NULL
BEGIN INSERT INTO open_rounds VALUES (NEW.operator, NEW.round_id, NEW.deadline_us); END;
CREATE TRIGGER round_ends AFTER INSERT ON events WHEN NEW.ends_round AND NEW.step > 0
BEGIN DELETE FROM open_rounds WHERE operator = NEW.operator AND round_id = NEW.round_id; END;

CREATE TABLE round_keys (
    key      INTEGER NOT NULL,
    time_us  INTEGER NOT NULL,
    event_id INTEGER NOT NULL,
    PRIMARY KEY (key, time_us, event_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE buckets (
    operator    TEXT NOT NULL,
    start_us    INTEGER NOT NULL,
    first_leaf  INTEGER NOT NULL,
    last_leaf   INTEGER NOT NULL,
    open_stakes TEXT,
    totals      TEXT NOT NULL,
    PRIMARY KEY (operator, start_us)
) STRICT;
