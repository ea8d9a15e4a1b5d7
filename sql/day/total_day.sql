-- One row per user and day for which a device computed totals: the largest of each, and the lowest resting rate.
WITH best AS (
  SELECT ssoid, day, max(steps) AS steps, max(distance_m) AS distance_m,
         max(active_kcal) AS active_kcal, max(total_kcal) AS total_kcal,
         max(coalesce(moderate_min + 2 * vigorous_min, moderate_min, 2 * vigorous_min)) AS active_min,
         max(asleep_min) AS asleep_min, min(resting_bpm) AS resting_bpm
  FROM daily GROUP BY ssoid, day
), bed AS (
  -- Time in bed comes from the row with that time asleep, and of several from the first device by name.
  SELECT ssoid, day, in_bed_min, row_number() OVER (PARTITION BY ssoid, day ORDER BY device) AS place
  FROM daily JOIN best USING (ssoid, day, asleep_min)
)
SELECT best.*, CASE WHEN in_bed_min >= asleep_min THEN in_bed_min END AS in_bed_min
FROM best LEFT JOIN (SELECT ssoid, day, in_bed_min FROM bed WHERE place = 1) first_bed USING (ssoid, day)
