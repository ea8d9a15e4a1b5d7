-- One row per user and night with snoring, from the device that recorded the most of it.
-- Time that several rows cover counts once.
WITH snore_row AS (
  SELECT ssoid, device, morning_of(local_clock(start_at, _start_offset)) AS day,
         micros(start_at) AS began, micros(end_at) AS ended, db
  FROM snore
), counted AS (
  SELECT ssoid, device, day, db,
         added(began, ended, max(ended) OVER (
           PARTITION BY ssoid, device, day ORDER BY began ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)) AS length
  FROM snore_row
), device_day AS (
  SELECT ssoid, day, sum(length) AS length, max(db) AS db,
         row_number() OVER (PARTITION BY ssoid, day ORDER BY sum(length) DESC, device) AS place
  FROM counted GROUP BY ssoid, day, device
)
SELECT ssoid, day, in_minutes(length) AS snore_min, db AS snore_max_db FROM device_day WHERE place = 1
