-- One row for the holdout and one for the other users: how many they are, and
-- how many had the goal's event, $2, within their window.
SELECT held_out, count(*), count(converted.ssoid)
FROM goal_windows
LEFT JOIN (
  SELECT DISTINCT ssoid
  FROM goal_windows JOIN events USING (ssoid)
  WHERE name = $2 AND epoch_us(ts) BETWEEN _window_start AND _window_end
) converted USING (ssoid)
GROUP BY held_out
