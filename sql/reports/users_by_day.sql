-- One row per day: its number since 1970, and how many users have a row on it.
SELECT day - DATE '1970-01-01' AS day_number, count(*) AS users FROM measured_day GROUP BY day
