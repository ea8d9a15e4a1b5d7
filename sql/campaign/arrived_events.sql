-- One row per event that arrived after commit $1 and has one of the names $2.
-- A corrected event keeps the commit of its first live arrival, so it does not
-- set a trigger off again.
SELECT ssoid, id, _variant, epoch_us(ts), name, least(_live, _commit) AS _first_commit
FROM changed_events
WHERE NOT _deleted AND _first_commit > $1 AND list_contains(CAST($2 AS VARCHAR[]), name)
ORDER BY ts
