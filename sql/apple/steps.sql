-- One row per device and start in an export of Apple Health, with the steps
-- (measure 0), distance (1) and energy (2) that the export lists apart.
-- Of two records of one measure, the one on the later line wins.
SELECT
  min(line) AS line,
  device,
  start_at,
  -- The end comes from the lowest measure, and from its last line.
  arg_max(end_at, (-measure, line)) AS end_at,
  round(coalesce(arg_max(amount, line) FILTER (WHERE measure = 0), 0)) AS steps,
  arg_max(amount, line) FILTER (WHERE measure = 1) AS distance_m,
  arg_max(amount, line) FILTER (WHERE measure = 2) AS active_kcal
FROM walking_record
GROUP BY device, start_at
ORDER BY start_at
