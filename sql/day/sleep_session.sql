-- One row per session: one device's sleep rows, each starting at most two hours
-- after the latest end so far. Time that several rows cover counts once.
WITH track AS (
  -- Numbers are quicker to sort by than names.
  SELECT ssoid, device, CAST(row_number() OVER (ORDER BY ssoid, device) AS INT) AS track
  FROM (SELECT DISTINCT ssoid, device FROM sleep)
), stretch AS (
  SELECT track, micros(start_at) AS began, micros(end_at) AS ended,
         CAST(_start_offset AS SMALLINT) AS start_offset, CAST(_end_offset AS SMALLINT) AS end_offset,
         stage = 'in_bed' AS in_bed, stage = 'awake' AS awake,
         stage = 'deep' AS deep, stage = 'light' AS light, stage = 'rem' AS rem
  FROM sleep JOIN track USING (ssoid, device)
), edge AS (
  -- The moments at which the number of open rows changes. Where one stage ends and
  -- the next begins it does not, which leaves few to sort. Its millions count
  -- the rows of time in bed, and the rest those of stages.
  SELECT track, moment, sum(change) AS change
  FROM (
    SELECT track, CASE WHEN side = 1 THEN began ELSE ended END AS moment, side * CASE WHEN in_bed THEN 1e6 ELSE 1e0 END AS change
    FROM stretch CROSS JOIN (VALUES (1), (-1)) sides(side)
  ) GROUP BY track, moment HAVING sum(change) <> 0
  UNION ALL
  -- A row of no length covers nothing, yet can bridge a gap.
  SELECT track, began, 0e0 FROM stretch WHERE began = ended
), gap AS (
  -- The time since the edge before, and the rows that were open during it.
  SELECT track, moment, moment - lag(moment) OVER (PARTITION BY track ORDER BY moment, change) AS length,
         CAST(sum(change) OVER (PARTITION BY track ORDER BY moment, change ROWS UNBOUNDED PRECEDING) - change AS BIGINT) AS open_rows
  FROM edge
), session AS (
  SELECT track, began, max(moment) AS ended, bool_or(open_rows % 1000000 > 1) AS has_overlap,
         sum(CAST(CASE WHEN open_rows > 0 THEN length ELSE 0 END AS DOUBLE)) AS covered,
         sum(CAST(CASE WHEN open_rows % 1000000 > 0 THEN length ELSE 0 END AS DOUBLE)) AS asleep_or_awake
  FROM (
    SELECT gap.*, max(CASE WHEN length IS NULL OR open_rows = 0 AND length > hours(2) THEN moment END)
                    OVER (PARTITION BY track ORDER BY moment) AS began
    FROM gap
  ) GROUP BY track, began HAVING max(moment) - began <= hours(24)
), session_day AS (
  -- The one or two UTC days of each session, by which its rows find it.
  SELECT DISTINCT track, began, ended, quotient(CASE WHEN side = 1 THEN began ELSE ended END, hours(24)) AS utc_day
  FROM session CROSS JOIN (VALUES (1), (-1)) sides(side)
), counted AS (
  SELECT stretch.*, ended - began AS length FROM stretch
  UNION ALL
  -- Where rows of one stage overlap, this takes back the time that was counted twice.
  SELECT stretch.*, added(began, ended, max(ended) OVER (
           PARTITION BY track, awake, deep, light ORDER BY began ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) - (ended - began)
  FROM stretch
  WHERE (awake OR deep OR light OR rem) AND track IN (SELECT track FROM session WHERE has_overlap)
), stages AS (
  SELECT s.track, s.began, bool_or(in_bed OR awake) AS knows_bed, bool_or(deep OR light OR rem) AS staged,
         stamp_clock(min(CASE WHEN NOT (in_bed OR awake) THEN stamp(c.began, start_offset) END)) AS bedtime,
         stamp_clock(max(CASE WHEN NOT (in_bed OR awake) THEN stamp(c.ended, end_offset) END)) AS wake_time,
         sum(length * CAST(awake AS DOUBLE)) AS awake, sum(length * CAST(deep AS DOUBLE)) AS deep,
         sum(length * CAST(light AS DOUBLE)) AS light, sum(length * CAST(rem AS DOUBLE)) AS rem
  FROM counted c JOIN session_day s ON s.track = c.track AND s.utc_day = quotient(c.began, hours(24)) AND c.began BETWEEN s.began AND s.ended
  GROUP BY s.track, s.began
)
SELECT ssoid, track AS device_order, morning_of(wake_time) AS day, began, bedtime, wake_time,
       asleep_or_awake - awake AS asleep, CASE WHEN knows_bed THEN covered END AS in_bed,
       CASE WHEN staged THEN deep END AS deep, CASE WHEN staged THEN light END AS light, CASE WHEN staged THEN rem END AS rem
FROM stages JOIN session USING (track, began) JOIN track USING (track)
WHERE asleep_or_awake > awake
