-- One row per user and week: the personal bests by the end of that week, and whether the week beat an earlier one.
-- earlier_week and earlier_workout_day hold the history before the weeks that are being computed.
WITH candidate AS (
  SELECT ssoid, weekStart, best_day AS day_steps, achievement(steps_total, weekStart) AS week_steps,
         best_workout AS workout, NULL AS run
  FROM week_totals LEFT JOIN week_workouts USING (ssoid, weekStart)
  UNION ALL
  -- Runs come from their days, because a run that overlaps a longer workout can lie in a week without a report.
  SELECT ssoid, monday_of(day), NULL, NULL, NULL, achievement(whole(farthest_m), day)
  FROM workout_day WHERE type = 'run'
  UNION ALL
  -- The history counts as one week that comes before all others.
  SELECT ssoid, DATE '1970-01-01',
         max(achievement(bests_daySteps_value, bests_daySteps_day)),
         max(achievement(bests_weekSteps_value, bests_weekSteps_day)),
         max(achievement(bests_workoutMin_value, bests_workoutMin_day)),
         NULL
  FROM earlier_week GROUP BY ssoid
  UNION ALL
  SELECT ssoid, DATE '1970-01-01', NULL, NULL, NULL, max(achievement(whole(farthest_m), day))
  FROM earlier_workout_day WHERE type = 'run' GROUP BY ssoid
), week AS (
  SELECT ssoid, weekStart,
         max(day_steps) AS day_steps, max(week_steps) AS week_steps, max(workout) AS workout, max(run) AS run
  FROM candidate GROUP BY ssoid, weekStart
), best AS (
  SELECT ssoid, weekStart,
         max(day_steps) OVER so_far AS best_day_steps, max(day_steps.amount) OVER earlier AS old_day_steps,
         max(week_steps) OVER so_far AS best_week_steps, max(week_steps.amount) OVER earlier AS old_week_steps,
         max(workout) OVER so_far AS best_workout, max(workout.amount) OVER earlier AS old_workout,
         max(run) OVER so_far AS best_run, max(run.amount) OVER earlier AS old_run
  FROM week
  WINDOW so_far AS (PARTITION BY ssoid ORDER BY weekStart ROWS UNBOUNDED PRECEDING),
         earlier AS (PARTITION BY ssoid ORDER BY weekStart ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
-- A user's first value is not a new best.
SELECT ssoid, weekStart,
       best_day_steps.amount AS bests_daySteps_value,
       best_day_steps.day AS bests_daySteps_day,
       best_day_steps.amount > coalesce(old_day_steps, best_day_steps.amount) AS bests_daySteps_new,
       best_week_steps.amount AS bests_weekSteps_value,
       best_week_steps.day AS bests_weekSteps_day,
       best_week_steps.amount > coalesce(old_week_steps, best_week_steps.amount) AS bests_weekSteps_new,
       best_workout.amount AS bests_workoutMin_value,
       best_workout.day AS bests_workoutMin_day,
       best_workout.amount > coalesce(old_workout, best_workout.amount) AS bests_workoutMin_new,
       best_run.amount AS bests_runDistanceM_value,
       best_run.day AS bests_runDistanceM_day,
       best_run.amount > coalesce(old_run, best_run.amount) AS bests_runDistanceM_new
FROM best
