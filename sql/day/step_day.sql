-- One row per user and local day with step samples. Two devices on one body count the same walk,
-- so in each hour each measure comes from the device that has the most of it.
WITH sample AS NOT MATERIALIZED (
  -- A row of 20 hours or more is a total for its day.
  SELECT ssoid, device, day, CAST(steps AS DOUBLE) AS steps, distance_m, active_kcal,
         local_clock(start_at, _start_offset) AS began,
         coalesce(micros(end_at) - micros(start_at), 0) AS length,
         coalesce(micros(end_at) - micros(start_at), 0) >= hours(20) AS is_total
  FROM steps
), device_day AS (
  SELECT ssoid, day, is_total,
         CASE WHEN is_total THEN max(steps) ELSE sum(steps) END AS steps,
         CASE WHEN is_total THEN max(distance_m) ELSE sum(distance_m) END AS distance_m,
         CASE WHEN is_total THEN max(active_kcal) ELSE sum(active_kcal) END AS active_kcal
  FROM sample GROUP BY ssoid, device, day, is_total
), shared_day AS (
  -- Only a day with several devices must be split into hours. It gets a number, which is quicker to group by.
  SELECT ssoid, day, CAST(row_number() OVER (ORDER BY ssoid, day) AS INT) AS day_id
  FROM device_day WHERE NOT is_total GROUP BY ssoid, day HAVING count(*) > 1
), shared_sample AS (
  SELECT day_id, device, steps, distance_m, active_kcal, began, began + length AS ended,
         quotient(began, hours(1)) AS first_hour, quotient(began + length - 1, hours(1)) AS last_hour
  FROM sample JOIN shared_day USING (ssoid, day) WHERE NOT is_total
), covered_hour AS (
  SELECT shared_sample.*, each_integer(first_hour, greatest(first_hour, last_hour)) AS hour FROM shared_sample
), part AS (
  -- A sample is spread over its hours in proportion to time. Hours past midnight stay with its day.
  SELECT day_id, device, hour, steps, distance_m, active_kcal,
         CASE WHEN last_hour <= first_hour THEN 1e0
              ELSE (least(ended, hours(hour + 1)) - greatest(began, hours(hour))) / (ended - began) END AS share
  FROM covered_hour
), device_hour AS (
  SELECT day_id, hour, sum(steps * share) AS steps,
         sum(distance_m * share) AS distance_m, sum(active_kcal * share) AS active_kcal
  FROM part GROUP BY day_id, device, hour
), user_hour AS (
  SELECT day_id, max(steps) AS steps, max(distance_m) AS distance_m, max(active_kcal) AS active_kcal
  FROM device_hour GROUP BY day_id, hour
), hourly_sum AS (
  SELECT day_id, sum(steps) AS steps, sum(distance_m) AS distance_m, sum(active_kcal) AS active_kcal
  FROM user_hour GROUP BY day_id
), estimate AS (
  SELECT ssoid, day, steps, distance_m, active_kcal FROM hourly_sum JOIN shared_day USING (day_id)
  UNION ALL
  -- One device's sum is the hourly sum if it is the day's only device, and is never above it.
  SELECT ssoid, day, steps, distance_m, active_kcal FROM device_day
)
-- For each measure, the day takes the largest of the hourly sum and the totals.
SELECT ssoid, day, whole(max(steps)) AS steps,
       steady(max(distance_m)) AS distance_m, steady(max(active_kcal)) AS active_kcal
FROM estimate GROUP BY ssoid, day
