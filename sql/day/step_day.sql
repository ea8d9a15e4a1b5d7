-- One row per user and local day with step samples. Two devices on one body
-- count the same steps, so the busier device stands for each hour.
WITH device AS (
  -- Numbers are quicker to group by than names.
  SELECT ssoid, device,
         CAST(dense_rank() OVER (ORDER BY ssoid) AS INT) AS person,
         CAST(row_number() OVER (PARTITION BY ssoid ORDER BY device) AS INT) AS place,
         count(*) OVER (PARTITION BY ssoid) > 1 AS has_rival
  FROM (SELECT DISTINCT ssoid, device FROM steps)
), sample AS (
  -- A period is an hour. A user's only device wins every hour, so its whole day
  -- can be one. A row of 20 hours or more is a day's total: a period by itself, below zero.
  SELECT person, place, day,
         CASE WHEN micros(end_at) - micros(start_at) >= hours(20) THEN -((micros(start_at) % hours(72) * 8 + _variant) * 1000000 + place)
              WHEN has_rival THEN quotient(local_clock(start_at, _start_offset), hours(1))
              ELSE 0 END AS period,
         CAST(steps AS DOUBLE) AS steps, distance_m, active_kcal
  FROM steps JOIN device USING (ssoid, device)
), device_period AS (
  SELECT person, day, period, sum(steps) AS steps, sum(distance_m) AS distance_m, sum(active_kcal) AS active_kcal,
         sum(steps) * 1e6 - place AS standing
  FROM sample GROUP BY person, place, day, period
), period AS (
  -- The engines disagree on max_by of a NULL, so -1 stands for it.
  SELECT person, day, period < 0 AS is_total, max(steps) AS steps,
         nullif(max_by(coalesce(distance_m, -1), standing), -1) AS distance_m,
         nullif(max_by(coalesce(active_kcal, -1), standing), -1) AS active_kcal
  FROM device_period GROUP BY person, day, period
), kind AS (
  SELECT person, day,
         CASE WHEN is_total THEN max(steps) ELSE sum(steps) END AS steps,
         CASE WHEN is_total THEN max(distance_m) ELSE sum(distance_m) END AS distance_m,
         CASE WHEN is_total THEN max(active_kcal) ELSE sum(active_kcal) END AS active_kcal
  FROM period GROUP BY person, day, is_total
)
SELECT ssoid, day, max(steps) AS steps, steady(max(distance_m)) AS distance_m, steady(max(active_kcal)) AS active_kcal
FROM kind JOIN (SELECT person, ssoid FROM device WHERE place = 1) USING (person)
GROUP BY ssoid, day
