-- One row per user and day for which a device computed totals: the best of each.
WITH best AS (
  SELECT ssoid, day, max(steps) AS steps, max(distance_m) AS distance_m,
         max(active_kcal) AS active_kcal, max(total_kcal) AS total_kcal,
         max(coalesce(moderate_min + 2 * vigorous_min, moderate_min, 2 * vigorous_min)) AS active_min,
         max(asleep_min) AS asleep_min, min(resting_bpm) AS resting_bpm
  FROM daily GROUP BY ssoid, day
), bed AS (
  -- Time in bed comes from the row with that time asleep. The engines disagree
  -- on min_by of a NULL, so -1 stands for it.
  SELECT ssoid, day, min_by(coalesce(in_bed_min, -1), device) AS in_bed_min
  FROM daily JOIN best USING (ssoid, day, asleep_min) GROUP BY ssoid, day
)
SELECT best.*, CASE WHEN in_bed_min >= asleep_min THEN in_bed_min END AS in_bed_min
FROM best LEFT JOIN bed USING (ssoid, day)
