-- Counts the entries of some ranges, all on one snapshot. The arguments are those of read.sql.
--
-- Returns each count, under its range's place in the arrays.
CREATE FUNCTION stepmesh.count_v1(names text[], starts bytea[], stops bytea[])
RETURNS TABLE (place integer, entries bigint) LANGUAGE plpgsql STABLE
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
AS $$
DECLARE
    above_all CONSTANT bytea := decode(repeat('ff', 1025), 'hex');
BEGIN
    -- The index alone tells that a key is inside, unless it has the same head as a bound.
    RETURN QUERY
    SELECT r.number::integer, (
        SELECT count(*) FROM stepmesh.entries e WHERE e.table_id = b.id AND e.head > b.low AND e.head < b.high
    ) + (
        SELECT count(*) FROM stepmesh.entries e
        WHERE e.table_id = b.id AND e.head = ANY (ARRAY[b.low, b.high])
            AND e.head || e.tail >= r.start
            AND (r.stop = '' OR e.head || e.tail < r.stop)
    )
    FROM unnest(names, starts, stops) WITH ORDINALITY AS r (name, start, stop, number),
    LATERAL (
        SELECT (SELECT t.id FROM stepmesh.tables t WHERE t.name = r.name) AS id,
            substr(r.start, 1, 1024) AS low,
            coalesce(substr(nullif(r.stop, ''), 1, 1024), above_all) AS high
    ) AS b;
END
$$;
