-- One row per user and week with a measured day: the step goal, and the days
-- that reached it. A week keeps the goal with which it was first published.
WITH goal AS (
  SELECT ssoid, weekStart, steps_days, steps_daily, coalesce(published_week._goal, users.step_goal, 8000) AS goal
  FROM week_totals
  LEFT JOIN (SELECT ssoid, weekStart, _goal FROM published_week) published_week USING (ssoid, weekStart)
  LEFT JOIN users USING (ssoid)
)
SELECT ssoid, weekStart, goal AS _goal, CASE WHEN steps_days > 0 THEN goal END AS steps_goal,
       CASE WHEN steps_days > 0 THEN count_reaching(steps_daily, goal) END AS steps_goalDays
FROM goal
