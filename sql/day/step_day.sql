-- One row per user and local day with step samples. Two devices on one body
-- count the same steps, so the busier device stands for each hour.
WITH device AS (
  -- Users and devices get numbers, which are quicker to group by than names.
  SELECT ssoid, device,
         CAST(dense_rank() OVER (ORDER BY ssoid) AS INT) AS person,
         CAST(row_number() OVER (PARTITION BY ssoid ORDER BY device) AS INT) AS device_order,
         count(*) OVER (PARTITION BY ssoid) > 1 AS has_several_devices
  FROM (SELECT DISTINCT ssoid, device FROM steps)
), sample AS (
  -- A user's only device wins every hour, so its day need not be split into hours.
  SELECT person, device_order, day, CAST(steps AS DOUBLE) AS steps, distance_m, active_kcal,
         CASE WHEN has_several_devices THEN quotient(local_clock(start_at, _start_offset), hours(1)) ELSE 0 END AS hour
  FROM steps JOIN device USING (ssoid, device)
  WHERE end_at IS NULL OR micros(end_at) - micros(start_at) < hours(20)
), device_hour AS (
  SELECT person, day, sum(steps) AS steps, sum(distance_m) AS distance_m, sum(active_kcal) AS active_kcal,
         row_number() OVER (PARTITION BY person, day, hour ORDER BY sum(sample.steps) DESC, device_order) AS place
  FROM sample GROUP BY person, device_order, day, hour
), summed AS (
  SELECT person, day, sum(steps) AS steps, sum(distance_m) AS distance_m, sum(active_kcal) AS active_kcal
  FROM device_hour WHERE place = 1 GROUP BY person, day
), estimate AS (
  SELECT ssoid, day, steps, distance_m, active_kcal
  FROM summed JOIN (SELECT person, ssoid FROM device WHERE device_order = 1) USING (person)
  UNION ALL
  -- A row of 20 hours or more is a total for its day.
  SELECT ssoid, day, steps, distance_m, active_kcal
  FROM steps WHERE micros(end_at) - micros(start_at) >= hours(20)
)
-- For each measure, the day takes the largest of the hourly sum and the totals.
SELECT ssoid, day, max(steps) AS steps, steady(max(distance_m)) AS distance_m, steady(max(active_kcal)) AS active_kcal
FROM estimate GROUP BY ssoid, day
