-- One row per user and week with a measured day: the step goal, and the days
-- that reached it. A week keeps the goal with which it was first published.
WITH goal AS (
  SELECT ssoid, weekStart, coalesce(published_week._goal, users.step_goal, 8000) AS goal
  FROM week_totals LEFT JOIN published_week USING (ssoid, weekStart) LEFT JOIN users USING (ssoid)
)
SELECT ssoid, weekStart, goal AS _goal, CASE WHEN count(steps) > 0 THEN goal END AS steps_goal,
       sum(CAST(steps >= goal AS INT)) AS steps_goalDays
FROM (SELECT ssoid, monday_of(day) AS weekStart, steps FROM user_day) JOIN goal USING (ssoid, weekStart)
GROUP BY ssoid, weekStart, goal
