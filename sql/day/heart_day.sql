-- One row per user and local day with heart-rate samples, from all devices. The lowest
-- hourly mean is the resting rate, if twelve hours have at least three samples each.
WITH hourly AS (
  SELECT ssoid, day, CASE WHEN count(*) >= 3 THEN avg(bpm) END AS mean_bpm, max(bpm) AS max_bpm
  FROM heart_rate GROUP BY ssoid, day, quotient(local_clock(ts, _ts_offset), hours(1))
)
SELECT ssoid, day,
       CASE WHEN count(mean_bpm) >= 12 THEN steady(min(mean_bpm)) END AS resting_bpm,
       max(max_bpm) AS max_bpm
FROM hourly GROUP BY ssoid, day
