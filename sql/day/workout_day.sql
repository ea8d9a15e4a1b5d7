-- One row per user, local day and type of workout. Workouts that overlap, also
-- through one another, are one, and the longest stands for them.
WITH workout AS (
  SELECT ssoid, device, day, type, distance_m, active_kcal, _variant,
         micros(start_at) AS began, micros(end_at) AS ended, micros(end_at) - micros(start_at) AS length
  FROM workouts
), ordered AS (
  SELECT workout.*,
         max(ended) OVER (
           PARTITION BY ssoid ORDER BY began, ended, device, _variant ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
         ) AS latest_end
  FROM workout
), grouped AS (
  -- A workout starts a new group if all earlier ones have ended.
  SELECT ordered.*, count(CASE WHEN latest_end IS NULL OR began >= latest_end THEN 1 END) OVER (
           PARTITION BY ssoid ORDER BY began, ended, device, _variant ROWS UNBOUNDED PRECEDING) AS overlap_group
  FROM ordered
), ranked AS (
  SELECT grouped.*,
         row_number() OVER (PARTITION BY ssoid, overlap_group ORDER BY length DESC, began, device, _variant) = 1
           AS is_longest
  FROM grouped
)
SELECT ssoid, day, type,
       nullif(count(*) FILTER (WHERE is_longest), 0) AS workouts,
       in_minutes(sum(length) FILTER (WHERE is_longest)) AS workout_min,
       steady(sum(distance_m) FILTER (WHERE is_longest)) AS workout_distance_m,
       steady(sum(active_kcal) FILTER (WHERE is_longest)) AS workout_kcal,
       in_minutes(max(length) FILTER (WHERE is_longest)) AS longest_workout_min,
       -- A run keeps its distance even where a longer workout stands for it.
       max(distance_m) AS farthest_m
FROM ranked GROUP BY ssoid, day, type
