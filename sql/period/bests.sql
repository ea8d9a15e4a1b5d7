-- One row per user and period: the personal bests by the end of that period, and whether it beat an earlier one.
-- earlier_period and earlier_workout_day hold the history before the periods that are being computed.
WITH candidate AS (
  SELECT ssoid, period_start, best_day AS day_steps,
         CASE WHEN period_days = 7 THEN achievement(all_steps, period_start) END AS week_steps,
         best_workout AS workout, NULL AS run
  FROM totals LEFT JOIN workouts USING (ssoid, period_start)
  UNION ALL
  -- A month or a year has the weeks that end in it. For a week, finished_week is empty.
  SELECT ssoid, period_of(weekStart + 6), NULL, achievement(bests_weekSteps_value, bests_weekSteps_day), NULL, NULL
  FROM finished_week
  UNION ALL
  -- Runs come from their days, because a run that overlaps a longer workout can lie in a period without a report.
  SELECT ssoid, period_of(day), NULL, NULL, NULL, achievement(whole(farthest_m), day)
  FROM workout_day WHERE type = 'run'
  UNION ALL
  -- The history counts as one period that comes before all others.
  SELECT ssoid, DATE '1970-01-01',
         max(achievement(bests_daySteps_value, bests_daySteps_day)),
         max(achievement(bests_weekSteps_value, bests_weekSteps_day)),
         max(achievement(bests_workoutMin_value, bests_workoutMin_day)),
         NULL
  FROM earlier_period GROUP BY ssoid
  UNION ALL
  SELECT ssoid, DATE '1970-01-01', NULL, NULL, NULL, max(achievement(whole(farthest_m), day))
  FROM earlier_workout_day WHERE type = 'run' GROUP BY ssoid
), of_period AS (
  SELECT ssoid, period_start,
         max(day_steps) AS day_steps, max(week_steps) AS week_steps, max(workout) AS workout, max(run) AS run
  FROM candidate GROUP BY ssoid, period_start
), best AS (
  SELECT ssoid, period_start,
         max(day_steps) OVER so_far AS best_day_steps, max(amount_of(day_steps)) OVER earlier AS old_day_steps,
         max(week_steps) OVER so_far AS best_week_steps, max(amount_of(week_steps)) OVER earlier AS old_week_steps,
         max(workout) OVER so_far AS best_workout, max(amount_of(workout)) OVER earlier AS old_workout,
         max(run) OVER so_far AS best_run, max(amount_of(run)) OVER earlier AS old_run
  FROM of_period
  WINDOW so_far AS (PARTITION BY ssoid ORDER BY period_start ROWS UNBOUNDED PRECEDING),
         earlier AS (PARTITION BY ssoid ORDER BY period_start ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
)
-- A user's first value is not a new best.
SELECT ssoid, period_start,
       amount_of(best_day_steps) AS bests_daySteps_value,
       day_of(best_day_steps) AS bests_daySteps_day,
       amount_of(best_day_steps) > coalesce(old_day_steps, amount_of(best_day_steps)) AS bests_daySteps_new,
       amount_of(best_week_steps) AS bests_weekSteps_value,
       day_of(best_week_steps) AS bests_weekSteps_day,
       amount_of(best_week_steps) > coalesce(old_week_steps, amount_of(best_week_steps)) AS bests_weekSteps_new,
       amount_of(best_workout) AS bests_workoutMin_value,
       day_of(best_workout) AS bests_workoutMin_day,
       amount_of(best_workout) > coalesce(old_workout, amount_of(best_workout)) AS bests_workoutMin_new,
       amount_of(best_run) AS bests_runDistanceM_value,
       day_of(best_run) AS bests_runDistanceM_day,
       amount_of(best_run) > coalesce(old_run, amount_of(best_run)) AS bests_runDistanceM_new
FROM best
