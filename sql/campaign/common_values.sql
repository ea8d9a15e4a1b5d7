-- One row per value that several rows share, for the 30 most common values of
-- a field. A sample is enough, since a form only offers them as suggestions.
SELECT CAST(value AS VARCHAR)
FROM (SELECT value FROM field_values WHERE value IS NOT NULL LIMIT 200000)
GROUP BY value
HAVING count(*) > 1
ORDER BY count(*) DESC, value
LIMIT 30
