-- Applies a batch of commits, as a list of steps. It must run at READ COMMITTED, so that each statement sees
-- what was committed while it waited for its locks.
--
-- locks    the advisory locks that cover the tables, in ascending order, so that batches cannot deadlock
-- names    the tables
-- kinds    for each step: 1 guard, 2 put, 3 delete a range, 4 drop, 5 replace
-- targets  for each step, its table's place in names
-- keys     the key, or the start of the range
-- texts    the value to put or to expect, or the end of the range
-- others   for a guard, its commit's last step, which gives the key its next value;
--          for a replacement, the source's place in names
--
-- Returns the steps of the guards that are refused.
CREATE FUNCTION stepmesh.commit_v1(
    locks integer[], names text[], kinds integer[], targets integer[], keys bytea[], texts bytea[], others integer[]
) RETURNS integer[] LANGUAGE plpgsql
-- Plans are kept for the session, and one made while the tables were small must not scan them.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET lock_timeout = '5s'
AS $$
DECLARE
    lock_class CONSTANT integer := 1398031696;
    top CONSTANT bytea := decode(repeat('ff', 1024), 'hex');
    refused integer[] := '{}';
    skip_through integer := 0;
    -- The number of each table, or NULL while it does not exist.
    ids bigint[];
    target bigint;
    held bytea;
    wanted bytea;
BEGIN
    PERFORM pg_advisory_xact_lock(lock_class, number) FROM unnest(locks) AS number;
    ids := ARRAY(SELECT (SELECT t.id FROM stepmesh.tables t WHERE t.name = n) FROM unnest(names) AS n);

    FOR step IN 1 .. cardinality(kinds) LOOP
        CONTINUE WHEN step <= skip_through;
        target := ids[targets[step]];
        CASE kinds[step]
        WHEN 1 THEN
            SELECT e.value INTO held FROM stepmesh.entries e
            WHERE e.table_id = target AND e.head = substr(keys[step], 1, 1024) AND e.tail = substr(keys[step], 1025);
            CONTINUE WHEN held IS NOT DISTINCT FROM nullif(texts[step], '');

            skip_through := others[step];
            wanted := CASE WHEN kinds[skip_through] = 2 THEN texts[skip_through] END;
            IF held IS DISTINCT FROM wanted THEN
                refused := refused || step;
            ELSE
                -- A repeat. The first try may have stopped waiting for a standby, and only a transaction that
                -- writes waits for one, so make a write that changes nothing.
                INSERT INTO stepmesh.dropped VALUES (0);
            END IF;
        WHEN 2 THEN
            IF target IS NULL THEN
                INSERT INTO stepmesh.tables (name) VALUES (names[targets[step]]) RETURNING id INTO target;
                ids[targets[step]] := target;
            END IF;
            INSERT INTO stepmesh.entries (table_id, head, digest, tail, value)
            VALUES (
                target,
                substr(keys[step], 1, 1024),
                CASE WHEN length(keys[step]) > 1024 THEN sha256(substr(keys[step], 1025)) ELSE '' END,
                substr(keys[step], 1025),
                texts[step]
            )
            ON CONFLICT (table_id, head, digest) DO UPDATE SET value = excluded.value;
        WHEN 3 THEN
            CONTINUE WHEN target IS NULL;
            DELETE FROM stepmesh.entries e
            WHERE e.table_id = target
                AND e.head >= substr(keys[step], 1, 1024)
                AND e.head <= coalesce(substr(nullif(texts[step], ''), 1, 1024), top)
                AND e.head || e.tail >= keys[step]
                AND (texts[step] = '' OR e.head || e.tail < texts[step]);
            -- A table exists only while it has an entry.
            IF FOUND AND NOT EXISTS (SELECT FROM stepmesh.entries e WHERE e.table_id = target) THEN
                DELETE FROM stepmesh.tables t WHERE t.name = names[targets[step]];
                ids[targets[step]] := NULL;
            END IF;
        WHEN 4, 5 THEN
            IF target IS NOT NULL THEN
                DELETE FROM stepmesh.tables t WHERE t.name = names[targets[step]];
                INSERT INTO stepmesh.dropped VALUES (target);
                ids[targets[step]] := NULL;
            END IF;
            IF kinds[step] = 5 THEN
                UPDATE stepmesh.tables t SET name = names[targets[step]] WHERE t.name = names[others[step]];
                ids[targets[step]] := ids[others[step]];
                ids[others[step]] := NULL;
            END IF;
        END CASE;
    END LOOP;
    RETURN refused;
END
$$;
