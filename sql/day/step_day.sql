-- One row per user and local day with step samples. Two devices on one body
-- count the same steps, so the busier device stands for each hour.
WITH device AS (
  -- Numbers are quicker to group by than names.
  SELECT ssoid, device,
         dense_rank() OVER (ORDER BY ssoid) AS person,
         row_number() OVER (PARTITION BY ssoid ORDER BY device) AS place,
         count(*) OVER (PARTITION BY ssoid) > 1 AS has_rival
  FROM (SELECT DISTINCT ssoid, device FROM steps)
), sample AS (
  -- A user's only device wins every hour, so its whole day can be one period.
  SELECT person, place, day,
         CASE WHEN has_rival THEN quotient(local_clock(start_at, _start_offset), hours(1)) ELSE 0 END AS period,
         -- A row of 20 hours or more is a day's total, and stands alone.
         CASE WHEN micros(end_at) - micros(start_at) >= hours(20) THEN micros(start_at) + _variant ELSE 0 END AS total,
         CAST(steps AS DOUBLE) AS steps, distance_m, active_kcal
  FROM steps JOIN device USING (ssoid, device)
), device_period AS (
  SELECT person, place, day, period, total,
         sum(steps) AS steps, sum(distance_m) AS distance_m, sum(active_kcal) AS active_kcal,
         sum(steps) * 1e6 - place AS standing
  FROM sample GROUP BY person, place, day, period, total
), period AS (
  -- The engines disagree on max_by of a NULL, so -1 stands for it.
  SELECT person, day, max(steps) AS steps,
         nullif(max_by(coalesce(distance_m, -1), standing), -1) AS distance_m,
         nullif(max_by(coalesce(active_kcal, -1), standing), -1) AS active_kcal
  FROM device_period WHERE total = 0 GROUP BY person, day, period
), candidate AS (
  SELECT person, day, sum(steps) AS steps, sum(distance_m) AS distance_m, sum(active_kcal) AS active_kcal
  FROM period GROUP BY person, day
  UNION ALL
  SELECT person, day, steps, distance_m, active_kcal FROM device_period WHERE total <> 0
)
SELECT ssoid, day, max(steps) AS steps, max(distance_m) AS distance_m, max(active_kcal) AS active_kcal
FROM candidate JOIN (SELECT person, ssoid FROM device WHERE place = 1) USING (person)
GROUP BY ssoid, day
