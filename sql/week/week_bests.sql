-- One row per user and week: the scores of the personal bests before that week,
-- and by its end. earlier_week and earlier_workout_day are the history before
-- the weeks being computed.
WITH reached AS (
  SELECT ssoid, weekStart, day_steps_score AS day_steps, score(steps_total, weekStart) AS week_steps,
         workout_score AS workout, CAST(NULL AS BIGINT) AS run
  FROM week_totals LEFT JOIN week_workouts USING (ssoid, weekStart)
  UNION ALL
  SELECT ssoid, DATE '1970-01-01', max(score(bests_daySteps_value, bests_daySteps_day)),
         max(score(bests_weekSteps_value, bests_weekSteps_day)), max(score(bests_workoutMin_value, bests_workoutMin_day)), NULL
  FROM earlier_week GROUP BY ssoid
  UNION ALL
  -- Runs come from their days: one that another workout stands for can fall in a week without a report.
  SELECT ssoid, monday_of(day), NULL, NULL, NULL, score(whole(farthest_m), day) FROM workout_day WHERE type = 'run'
  UNION ALL
  SELECT ssoid, DATE '1970-01-01', NULL, NULL, NULL, max(score(whole(farthest_m), day))
  FROM earlier_workout_day WHERE type = 'run' GROUP BY ssoid
), week AS (
  SELECT ssoid, weekStart, max(day_steps) AS day_steps, max(week_steps) AS week_steps, max(workout) AS workout, max(run) AS run
  FROM reached GROUP BY ssoid, weekStart
), compared AS (
  SELECT week.*, max(day_steps) OVER earlier AS old_day_steps, max(week_steps) OVER earlier AS old_week_steps,
         max(workout) OVER earlier AS old_workout, max(run) OVER earlier AS old_run
  FROM week
  WINDOW earlier AS (PARTITION BY ssoid ORDER BY weekStart ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), kept AS (
  SELECT ssoid, weekStart, old_day_steps, old_week_steps, old_workout, old_run,
         greatest(day_steps, old_day_steps) AS day_steps, greatest(week_steps, old_week_steps) AS week_steps,
         greatest(workout, old_workout) AS workout, greatest(run, old_run) AS run
  FROM compared
)
SELECT ssoid, weekStart,
       score_value(day_steps) AS bests_daySteps_value, score_day(day_steps) AS bests_daySteps_day,
       day_steps > coalesce(old_day_steps, day_steps) AS bests_daySteps_new,
       score_value(week_steps) AS bests_weekSteps_value, score_day(week_steps) AS bests_weekSteps_day,
       week_steps > coalesce(old_week_steps, week_steps) AS bests_weekSteps_new,
       score_value(workout) AS bests_workoutMin_value, score_day(workout) AS bests_workoutMin_day,
       workout > coalesce(old_workout, workout) AS bests_workoutMin_new,
       score_value(run) AS bests_runDistanceM_value, score_day(run) AS bests_runDistanceM_day,
       run > coalesce(old_run, run) AS bests_runDistanceM_new
FROM kept
