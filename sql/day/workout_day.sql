-- One row per user, local day and type of workout. Workouts that overlap, also
-- through one another, are one, and the longest stands for them.
WITH workout AS (
  SELECT ssoid, device, day, type, distance_m, active_kcal, _variant,
         micros(start_at) AS began, micros(end_at) AS ended, micros(end_at) - micros(start_at) AS length
  FROM workouts
), reached AS (
  SELECT workout.*, max(ended) OVER (
           PARTITION BY ssoid ORDER BY began, ended, device, _variant ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reach
  FROM workout
), grouped AS (
  SELECT reached.*, count(CASE WHEN reach IS NULL OR began >= reach THEN 1 END) OVER (
           PARTITION BY ssoid ORDER BY began, ended, device, _variant ROWS UNBOUNDED PRECEDING) AS outing
  FROM reached
), ranked AS (
  SELECT grouped.*, row_number() OVER (PARTITION BY ssoid, outing ORDER BY length DESC, began, device, _variant) = 1 AS stands
  FROM grouped
)
SELECT ssoid, day, type,
       nullif(count(*) FILTER (WHERE stands), 0) AS workouts,
       in_minutes(sum(length) FILTER (WHERE stands)) AS workout_min,
       steady(sum(distance_m) FILTER (WHERE stands)) AS workout_distance_m,
       steady(sum(active_kcal) FILTER (WHERE stands)) AS workout_kcal,
       in_minutes(max(length) FILTER (WHERE stands)) AS longest_workout_min,
       -- A run keeps its distance even where a longer workout stands for it.
       max(distance_m) AS farthest_m
FROM ranked GROUP BY ssoid, day, type
