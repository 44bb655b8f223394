-- The storage format. A change to it, or to what a function's arguments mean, raises the version.
CREATE TABLE stepmesh.format (version integer NOT NULL);
INSERT INTO stepmesh.format VALUES (1);

-- Entries refer to a table by number, so dropping or replacing one of any size changes one row. Numbers rise,
-- so the threads in use lie together at the end of the entries' index, however much history comes before.
CREATE TABLE stepmesh.tables (
    id bigint GENERATED ALWAYS AS IDENTITY,
    name text COLLATE "C" PRIMARY KEY
) WITH (autovacuum_vacuum_scale_factor = 0.05);

-- An index entry holds about 2700 bytes, so a key is split: head has its first 1024 bytes and tail has the rest.
-- digest tells apart the keys that have the same head. It is the tail's SHA-256, or empty if the tail is.
--
-- Fences and leases are rewritten all the time. No index holds a value, and each page keeps some room, so the
-- new row goes beside the old one, whose space PostgreSQL takes back without a vacuum.
CREATE TABLE stepmesh.entries (
    table_id bigint NOT NULL,
    head bytea NOT NULL,
    digest bytea NOT NULL,
    tail bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (table_id, head, digest)
) WITH (fillfactor = 90, autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_scale_factor = 0.02);

-- Coordinators have compressed what is worth it.
ALTER TABLE stepmesh.entries ALTER value SET STORAGE EXTERNAL;

-- The tables whose entries are still to be deleted. It has no index, gets its first page now and keeps it, so that
-- a drop needs no new space on a full disk.
CREATE TABLE stepmesh.dropped (table_id bigint NOT NULL) WITH (vacuum_truncate = false);
INSERT INTO stepmesh.dropped VALUES (0);

-- A database that publishes all its tables refuses to delete from one that has neither this nor a key.
ALTER TABLE stepmesh.dropped REPLICA IDENTITY FULL;
