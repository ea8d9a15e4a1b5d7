-- One row per candidate that is not a deletion, and whose user has a new row.
SELECT *
FROM candidates
SEMI JOIN new USING (ssoid)
WHERE NOT _deleted
