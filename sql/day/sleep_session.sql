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
), reached AS (
  SELECT stretch.*, ended - began AS length, NOT (in_bed OR awake) AS sleeping,
         max(ended) OVER earlier AS reach,
         max(CASE WHEN NOT in_bed THEN ended END) OVER earlier AS reach_of_stages
  FROM stretch
  WINDOW earlier AS (PARTITION BY track ORDER BY began ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), slot AS (
  -- Rows that start in the same two hours are always of one session.
  SELECT track, quotient(began, hours(2)) AS slot, min(began) AS began, max(ended) AS ended,
         bool_or(reach IS NULL OR began - reach > hours(2)) AS opens_session,
         bool_or(NOT in_bed AND began < reach_of_stages) AS has_overlap,
         bool_or(NOT sleeping) AS knows_bed, bool_or(deep OR light OR rem) AS staged,
         min(CASE WHEN sleeping THEN stamp(began, start_offset) END) AS fell_asleep,
         max(CASE WHEN sleeping THEN stamp(ended, end_offset) END) AS woke,
         sum(CAST(added(began, ended, reach) AS DOUBLE)) AS covered,
         sum(CAST(CASE WHEN in_bed THEN 0 ELSE added(began, ended, reach_of_stages) END AS DOUBLE)) AS asleep_or_awake,
         sum(length * CAST(awake AS DOUBLE)) AS awake, sum(length * CAST(deep AS DOUBLE)) AS deep,
         sum(length * CAST(light AS DOUBLE)) AS light, sum(length * CAST(rem AS DOUBLE)) AS rem
  FROM reached GROUP BY track, quotient(began, hours(2))
), repeated AS (
  -- The time that the sums above counted twice, because rows of one stage overlap.
  SELECT track, quotient(began, hours(2)) AS slot,
         sum(length * CAST(awake AS DOUBLE)) AS awake, sum(length * CAST(deep AS DOUBLE)) AS deep,
         sum(length * CAST(light AS DOUBLE)) AS light, sum(length * CAST(rem AS DOUBLE)) AS rem
  FROM (
    SELECT track, began, awake, deep, light, rem,
           ended - began - added(began, ended, max(ended) OVER (
             PARTITION BY track, awake, deep, light ORDER BY began ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) AS length
    FROM stretch
    WHERE (awake OR deep OR light OR rem) AND track IN (SELECT track FROM slot WHERE has_overlap)
  ) WHERE length > 0 GROUP BY track, quotient(began, hours(2))
), numbered AS (
  SELECT track, slot, max(CASE WHEN opens_session THEN slot END) OVER (PARTITION BY track ORDER BY slot ROWS UNBOUNDED PRECEDING) AS session
  FROM slot
), session AS (
  SELECT track, min(began) AS began, max(ended) - min(began) AS span,
         stamp_clock(min(fell_asleep)) AS bedtime, stamp_clock(max(woke)) AS wake_time,
         sum(asleep_or_awake - s.awake + coalesce(r.awake, 0)) AS asleep,
         CASE WHEN bool_or(knows_bed) THEN sum(covered) END AS in_bed,
         CASE WHEN bool_or(staged) THEN sum(s.deep - coalesce(r.deep, 0)) END AS deep,
         CASE WHEN bool_or(staged) THEN sum(s.light - coalesce(r.light, 0)) END AS light,
         CASE WHEN bool_or(staged) THEN sum(s.rem - coalesce(r.rem, 0)) END AS rem
  FROM slot s JOIN numbered USING (track, slot) LEFT JOIN repeated r USING (track, slot)
  GROUP BY track, session
)
SELECT ssoid, track AS device_order, morning_of(wake_time) AS day, began, bedtime, wake_time, asleep, in_bed, deep, light, rem
FROM session JOIN track USING (track)
WHERE asleep > 0 AND span <= hours(24)
