-- One row per time zone, with the ids of its users, one to a line. One text for
-- each zone is far quicker to fetch than a row for each user. No id holds a line break.
SELECT timezone, string_agg(ssoid, chr(10)) AS ssoids
FROM users
WHERE timezone IS NOT NULL
GROUP BY timezone
