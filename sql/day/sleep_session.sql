-- One row per kept session: one device's sleep rows, each starting at most two hours
-- after the latest end so far. Time that several rows cover counts once.
WITH session AS (
  SELECT track, began, max(moment) AS ended, bool_or(stage_rows > 1) AS has_overlap,
         sum(CAST(CASE WHEN bed_rows + stage_rows > 0 THEN length ELSE 0 END AS DOUBLE)) AS covered,
         sum(CAST(CASE WHEN stage_rows > 0 THEN length ELSE 0 END AS DOUBLE)) AS asleep_or_awake
  FROM sleep_span GROUP BY track, began HAVING max(moment) - began <= hours(24)
), session_day AS (
  -- The one or two UTC days of each session, which let its rows find it by an equality join.
  SELECT DISTINCT track, began, ended, quotient(CASE WHEN at_start THEN began ELSE ended END, hours(24)) AS utc_day
  FROM session CROSS JOIN (VALUES (true), (false)) ends(at_start)
), counted AS (
  SELECT sleep_row.*, ended - began AS length FROM sleep_row
  UNION ALL
  -- Where rows of one stage overlap, a negative length takes back the time that was counted twice.
  SELECT sleep_row.*,
         added(began, ended, max(ended) OVER (
           PARTITION BY track, awake, deep, light ORDER BY began ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
         )) - (ended - began)
  FROM sleep_row
  WHERE (awake OR deep OR light OR rem) AND track IN (SELECT track FROM session WHERE has_overlap)
), stages AS (
  SELECT s.track, s.began, bool_or(in_bed) AS has_bed_row, bool_or(awake) AS has_awake_row,
         bool_or(deep OR light OR rem) AS staged,
         min(CASE WHEN NOT (in_bed OR awake) THEN zoned(c.began, start_offset, s.began) END) AS fell_asleep,
         max(CASE WHEN NOT (in_bed OR awake) THEN zoned(c.ended, end_offset, s.began) END) AS woke,
         sum(length * CAST(awake AS DOUBLE)) AS awake, sum(length * CAST(deep AS DOUBLE)) AS deep,
         sum(length * CAST(light AS DOUBLE)) AS light, sum(length * CAST(rem AS DOUBLE)) AS rem
  FROM counted c
  JOIN session_day s
    ON s.track = c.track AND s.utc_day = quotient(c.began, hours(24)) AND c.began BETWEEN s.began AND s.ended
  GROUP BY s.track, s.began
)
SELECT ssoid, track, began, ended, has_bed_row,
       greatest(sleep_day_of(zoned_clock(fell_asleep, began), zoned_clock(woke, began)), midpoint_rule.since) AS day,
       zoned_clock(fell_asleep, began) AS bedtime, zoned_clock(woke, began) AS wake_time,
       asleep_or_awake - awake AS asleep,
       CASE WHEN has_bed_row OR has_awake_row THEN covered END AS in_bed,
       CASE WHEN staged THEN deep END AS deep,
       CASE WHEN staged THEN light END AS light,
       CASE WHEN staged THEN rem END AS rem
FROM stages JOIN session USING (track, began) JOIN sleep_track USING (track) CROSS JOIN midpoint_rule
-- The days before midpoint_rule.since had expired in format 1, and hold the sessions that ended before 18:00 on them.
-- Those must not count again, and every other session must count on a day that is still computed.
WHERE asleep_or_awake > awake AND morning_of(zoned_clock(woke, began)) >= midpoint_rule.since
