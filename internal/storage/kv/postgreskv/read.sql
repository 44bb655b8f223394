-- Runs a batch of reads in one direction, all on one snapshot. The arrays have an element for each read, and an
-- empty stop is no bound. A read ends at its limit, or with the entry that passes max_bytes.
--
-- Returns each read's entries in order, under the read's place in the arrays.
--
-- This is a template, from which setup.go makes a function for each direction.
CREATE FUNCTION stepmesh.read_DIRECTION_v1(
    names text[], starts bytea[], stops bytea[], limits integer[], max_bytes integer
) RETURNS TABLE (place integer, key bytea, value bytea) LANGUAGE plpgsql STABLE
-- Plans are kept for the session. Each must walk the index, and sort only the keys that have the same head.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET enable_sort = off SET enable_incremental_sort = on
-- The result stays in memory, so that reads work on a full disk.
SET work_mem = '32MB'
AS $$
DECLARE
    top CONSTANT bytea := decode(repeat('ff', 1024), 'hex');
BEGIN
    RETURN QUERY
    SELECT r.number::integer, page.head || page.tail, page.value
    FROM unnest(names, starts, stops, limits) WITH ORDINALITY AS r (name, start, stop, most, number),
    LATERAL (
        -- The length of a large value is known without fetching it.
        SELECT found.*, sum(found.size) OVER running - found.size AS bytes_before
        FROM (
            SELECT e.head, e.tail, e.value, length(e.head) + length(e.tail) + length(e.value) AS size
            FROM stepmesh.entries e
            WHERE e.table_id = (SELECT t.id FROM stepmesh.tables t WHERE t.name = r.name)
                AND e.head BETWEEN substr(r.start, 1, 1024) AND coalesce(substr(nullif(r.stop, ''), 1, 1024), top)
                AND e.head || e.tail >= r.start
                AND (r.stop = '' OR e.head || e.tail < r.stop)
            ORDER BY e.head DIRECTION, e.tail DIRECTION
            LIMIT r.most
        ) AS found
        WINDOW running AS (ORDER BY found.head DIRECTION, found.tail DIRECTION ROWS UNBOUNDED PRECEDING)
    ) AS page
    WHERE page.bytes_before <= max_bytes;
END
$$;
