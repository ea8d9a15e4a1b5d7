-- One row per live event that repeats a stored one: it has the same user and id, and
-- lies within seven days. Its _live becomes the commit of the first arrival, so the
-- repeat starts no trigger that the first arrival would not start.
WITH new AS (
    SELECT * FROM arrived WHERE _live > 0 AND _variant = 0
),

first_arrival AS (
    SELECT new.ssoid, new.id, new.ts, min(least(old._live, old._commit)) AS _first_commit
    FROM stored AS old
    JOIN new USING (ssoid, id)
    WHERE NOT old._deleted
        AND abs(epoch_us(old.ts) - epoch_us(new.ts)) <= epoch_us(INTERVAL 7 DAYS)
    GROUP BY ALL
)

SELECT new.* EXCLUDE (_commit) REPLACE (_first_commit AS _live)
FROM new
JOIN first_arrival USING (ssoid, id, ts)
