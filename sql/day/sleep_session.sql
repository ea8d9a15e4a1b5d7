-- One row per session: one device's sleep rows, each starting at most two hours
-- after the latest end so far. Time that several rows cover counts once.
WITH track AS (
  -- A track is one device of one user. It gets a number, which is quicker to sort by than names.
  SELECT ssoid, device, CAST(row_number() OVER (ORDER BY ssoid, device) AS INT) AS track
  FROM (SELECT DISTINCT ssoid, device FROM sleep)
), sleep_row AS (
  SELECT track, micros(start_at) AS began, micros(end_at) AS ended,
         CAST(_start_offset AS SMALLINT) AS start_offset, CAST(_end_offset AS SMALLINT) AS end_offset,
         stage = 'in_bed' AS in_bed, stage = 'awake' AS awake,
         stage = 'deep' AS deep, stage = 'light' AS light, stage = 'rem' AS rem
  FROM sleep JOIN track USING (ssoid, device)
), row_end AS (
  -- Each row opens at its start (+1) and closes at its end (-1). A stage row is any row but in_bed.
  SELECT track, CASE WHEN change = 1 THEN began ELSE ended END AS moment,
         CASE WHEN in_bed THEN change ELSE 0e0 END AS bed_change,
         CASE WHEN in_bed THEN 0e0 ELSE change END AS stage_change
  FROM sleep_row CROSS JOIN (VALUES (1e0), (-1e0)) changes(change)
), edge AS (
  -- The moments at which the number of open rows changes. It does not change where one stage
  -- ends and the next begins, which leaves few moments to sort.
  SELECT track, moment, sum(bed_change) AS bed_change, sum(stage_change) AS stage_change
  FROM row_end GROUP BY track, moment HAVING sum(row_end.bed_change) <> 0 OR sum(row_end.stage_change) <> 0
  UNION ALL
  -- A row of no length covers nothing, but it can join two sessions.
  SELECT track, began, 0e0, 0e0 FROM sleep_row WHERE began = ended
), span AS (
  -- The time from the previous edge to this one, and how many rows were open during it.
  SELECT track, moment,
         moment - lag(moment) OVER (PARTITION BY track ORDER BY moment, bed_change, stage_change) AS length,
         (sum(bed_change) OVER so_far) - bed_change AS bed_rows,
         (sum(stage_change) OVER so_far) - stage_change AS stage_rows
  FROM edge
  WINDOW so_far AS (PARTITION BY track ORDER BY moment, bed_change, stage_change ROWS UNBOUNDED PRECEDING)
), session_span AS (
  -- A session begins at a track's first edge, and after more than two hours without an open row.
  SELECT span.*,
         max(CASE WHEN length IS NULL OR bed_rows + stage_rows = 0 AND length > hours(2) THEN moment END)
           OVER (PARTITION BY track ORDER BY moment) AS began
  FROM span
), session AS (
  SELECT track, began, max(moment) AS ended, bool_or(stage_rows > 1) AS has_overlap,
         sum(CAST(CASE WHEN bed_rows + stage_rows > 0 THEN length ELSE 0 END AS DOUBLE)) AS covered,
         sum(CAST(CASE WHEN stage_rows > 0 THEN length ELSE 0 END AS DOUBLE)) AS asleep_or_awake
  FROM session_span GROUP BY track, began HAVING max(moment) - began <= hours(24)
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
  SELECT s.track, s.began, bool_or(in_bed OR awake) AS knows_bed, bool_or(deep OR light OR rem) AS staged,
         min(CASE WHEN NOT (in_bed OR awake) THEN zoned(c.began, start_offset) END) AS fell_asleep,
         max(CASE WHEN NOT (in_bed OR awake) THEN zoned(c.ended, end_offset) END) AS woke,
         sum(length * CAST(awake AS DOUBLE)) AS awake, sum(length * CAST(deep AS DOUBLE)) AS deep,
         sum(length * CAST(light AS DOUBLE)) AS light, sum(length * CAST(rem AS DOUBLE)) AS rem
  FROM counted c
  JOIN session_day s
    ON s.track = c.track AND s.utc_day = quotient(c.began, hours(24)) AND c.began BETWEEN s.began AND s.ended
  GROUP BY s.track, s.began
)
SELECT ssoid, track AS device_order, morning_of(zoned_clock(woke)) AS day, began,
       zoned_clock(fell_asleep) AS bedtime, zoned_clock(woke) AS wake_time,
       asleep_or_awake - awake AS asleep,
       CASE WHEN knows_bed THEN covered END AS in_bed,
       CASE WHEN staged THEN deep END AS deep,
       CASE WHEN staged THEN light END AS light,
       CASE WHEN staged THEN rem END AS rem
FROM stages JOIN session USING (track, began) JOIN track USING (track)
WHERE asleep_or_awake > awake
