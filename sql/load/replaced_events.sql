-- One row per old event that a later arrival replaces: it has the same user and id,
-- at another time within seven days. An event without an id has a variant other than 0.
SELECT *
FROM old
SEMI JOIN new
    ON old.ssoid = new.ssoid AND old.id = new.id
    AND new._variant = 0 AND old._variant = 0
    AND old.ts <> new.ts
    AND abs(epoch_us(old.ts) - epoch_us(new.ts)) <= epoch_us(INTERVAL 7 DAYS)
    AND (NOT old._is_new OR old._arrival < new._arrival)
