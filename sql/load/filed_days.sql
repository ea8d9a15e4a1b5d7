-- One row per day under which a declared table has rows, and whether any of them is newer.
SELECT __day - DATE '1970-01-01' AS day, bool_or(__is_newer) AS has_newer
FROM versions
WHERE NOT _deleted
GROUP BY 1
