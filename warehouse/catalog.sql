-- One row per process that has committed, with its last commit. Its stamp tells
-- two histories apart that share a number, as a restored copy and its original do.
CREATE TABLE commits (
  number INTEGER PRIMARY KEY,
  stamp  TEXT NOT NULL UNIQUE
);

-- One row per Parquet file that is live, or retired and not yet deleted.
CREATE TABLE files (
  name         TEXT PRIMARY KEY,
  table_name   TEXT NOT NULL,
  row_count    INTEGER NOT NULL,
  bytes        INTEGER NOT NULL,
  columns      TEXT NOT NULL,
  first_commit INTEGER NOT NULL,
  last_commit  INTEGER NOT NULL,
  first_owner  TEXT NOT NULL,
  last_owner   TEXT NOT NULL,
  first_time   INTEGER NOT NULL,
  last_time    INTEGER NOT NULL,
  deletions    INTEGER NOT NULL,
  novel        INTEGER NOT NULL,
  checksum     INTEGER NOT NULL, -- XXH3 of its content
  written      INTEGER NOT NULL, -- its time of modification, in nanoseconds
  seal         INTEGER NOT NULL, -- XXH3 of this entry
  retired      INTEGER
);
CREATE INDEX live_files ON files (table_name, last_commit) WHERE retired IS NULL;
CREATE INDEX retired_files ON files (retired) WHERE retired IS NOT NULL;

-- One row per table: what its files have taught about it, as JSON.
CREATE TABLE traits (
  table_name TEXT PRIMARY KEY,
  value      TEXT NOT NULL
);

-- One row per job and table that it follows: the commit up to which it is done.
CREATE TABLE cursors (
  job        TEXT NOT NULL,
  table_name TEXT NOT NULL,
  position   INTEGER NOT NULL,
  PRIMARY KEY (table_name, job)
);

-- One row per named JSON value: settings, sources' positions, jobs' own notes.
CREATE TABLE states (
  name  TEXT PRIMARY KEY,
  value TEXT NOT NULL
) WITHOUT ROWID;

-- One row per erased id, known by its keyed hash. The id itself is kept only
-- until its erasure is complete.
CREATE TABLE erasures (
  hash       BLOB PRIMARY KEY,
  generation INTEGER NOT NULL,
  until      INTEGER NOT NULL,
  pending_id TEXT
) WITHOUT ROWID;

-- One row per recent run of a job.
CREATE TABLE runs (
  id      INTEGER PRIMARY KEY,
  job     TEXT NOT NULL,
  lease   TEXT NOT NULL,
  began   INTEGER NOT NULL,
  ended   INTEGER,
  outcome TEXT NOT NULL,
  detail  TEXT NOT NULL
);
