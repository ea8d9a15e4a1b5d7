-- One row per event name, for the 1,000 most common names, the most common first.
SELECT name FROM events GROUP BY name ORDER BY count(*) DESC, name LIMIT 1000
