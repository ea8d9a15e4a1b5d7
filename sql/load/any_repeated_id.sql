-- One row if an arrived event shares its user and its id with any other event, and
-- otherwise none. versions holds the arrived events too, which _is_new marks.
SELECT true AS repeated
FROM versions
WHERE id <> '' AND id IN (SELECT id FROM arrived WHERE id <> '')
GROUP BY ssoid, id
HAVING count(*) > 1 AND bool_or(_is_new)
LIMIT 1
