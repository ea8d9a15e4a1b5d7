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
  SELECT person, device_order, day, CAST(steps AS DOUBLE) AS steps, distance_m, active_kcal,
         -- A sample of 20 hours or more is a total for its day.
         coalesce(micros(end_at) - micros(start_at) >= hours(20), false) AS is_total,
         -- A user's only device wins every hour, so its day need not be split into hours.
         CASE WHEN has_several_devices THEN quotient(local_clock(start_at, _start_offset), hours(1)) ELSE 0 END AS hour
  FROM steps JOIN device USING (ssoid, device)
), device_hour AS (
  -- Samples add up. Totals do not: the largest counts.
  SELECT person, device_order, day, hour, is_total,
         CASE WHEN is_total THEN max(steps) ELSE sum(steps) END AS steps,
         CASE WHEN is_total THEN max(distance_m) ELSE sum(distance_m) END AS distance_m,
         CASE WHEN is_total THEN max(active_kcal) ELSE sum(active_kcal) END AS active_kcal
  FROM sample GROUP BY person, device_order, day, hour, is_total
), ranked AS (
  SELECT device_hour.*,
         row_number() OVER (PARTITION BY person, day, hour, is_total ORDER BY steps DESC, device_order) AS place
  FROM device_hour
), estimate AS (
  -- A day has up to two estimates: the sum of each hour's busiest device, and the largest total.
  SELECT person, day,
         CASE WHEN is_total THEN max(steps) ELSE sum(steps) END AS steps,
         CASE WHEN is_total THEN max(distance_m) ELSE sum(distance_m) END AS distance_m,
         CASE WHEN is_total THEN max(active_kcal) ELSE sum(active_kcal) END AS active_kcal
  FROM ranked WHERE place = 1 OR is_total GROUP BY person, day, is_total
)
SELECT ssoid, day, max(steps) AS steps, steady(max(distance_m)) AS distance_m, steady(max(active_kcal)) AS active_kcal
FROM estimate JOIN (SELECT person, ssoid FROM device WHERE device_order = 1) USING (person)
GROUP BY ssoid, day
