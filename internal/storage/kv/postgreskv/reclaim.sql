-- Deletes some entries of dropped tables, and returns whether there may be more. Nothing else touches those
-- entries, and replicas that call it at once take different tables.
CREATE FUNCTION stepmesh.reclaim_v1() RETURNS boolean LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
AS $$
DECLARE
    most_tables CONSTANT integer := 200;
    most_entries CONSTANT integer := 100;
    -- The cost of an entry grows with its size, so time is what bounds a call.
    deadline CONSTANT timestamptz := clock_timestamp() + interval '100 ms';
    job record;
    seen integer := 0;
    deleted integer;
BEGIN
    FOR job IN SELECT d.ctid AS place, d.table_id FROM stepmesh.dropped d LIMIT most_tables FOR UPDATE SKIP LOCKED LOOP
        DECLARE
            -- Starting each round here spares it the entries that the last one deleted.
            reached bytea := '';
        BEGIN
            LOOP
                WITH gone AS (
                    DELETE FROM stepmesh.entries WHERE ctid = ANY (ARRAY(
                        SELECT e.ctid FROM stepmesh.entries e
                        WHERE e.table_id = job.table_id AND e.head >= reached
                        ORDER BY e.head LIMIT most_entries
                    )) RETURNING head
                )
                SELECT count(*), (array_agg(head ORDER BY head DESC))[1] INTO deleted, reached FROM gone;
                EXIT WHEN deleted < most_entries;
                IF clock_timestamp() > deadline THEN
                    RETURN true;
                END IF;
            END LOOP;
        END;
        DELETE FROM stepmesh.dropped WHERE ctid = job.place;
        seen := seen + 1;
        IF clock_timestamp() > deadline THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN seen = most_tables;
END
$$;
