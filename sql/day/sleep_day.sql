-- One row per user and day with a sleep session. The device with the most time asleep stands for the day.
-- Its longest session is the main sleep if it has 180 minutes. Its other sessions of 15 minutes or more are naps.
WITH device_day AS (
  SELECT ssoid, track, day, sum(asleep) AS all_asleep, max(asleep) AS longest,
         count(CASE WHEN asleep >= minutes(15) THEN 1 END) AS sleeps,
         sum(CASE WHEN asleep >= minutes(15) THEN asleep END) AS slept
  FROM sleep_session GROUP BY ssoid, track, day
), best_device AS (
  -- Of devices with equal time asleep, the first by name.
  SELECT min(track) AS track, day
  FROM device_day SEMI JOIN (SELECT ssoid, day, max(all_asleep) AS all_asleep FROM device_day GROUP BY ssoid, day) most
    USING (ssoid, day, all_asleep)
  GROUP BY ssoid, day
), longest_start AS (
  -- Of sessions of equal length, the earliest.
  SELECT d.track, d.day, min(began) AS began
  FROM device_day d JOIN sleep_session s ON s.track = d.track AND s.day = d.day AND s.asleep = d.longest
  GROUP BY d.track, d.day
), longest_session AS (
  SELECT d.ssoid, day, all_asleep, longest, sleeps, slept, longest >= minutes(180) AS is_main,
         bedtime, wake_time, deep, light, rem, coalesce(b.in_bed, s.in_bed) AS in_bed
  FROM best_device
  JOIN longest_start USING (track, day)
  JOIN device_day d USING (track, day)
  JOIN sleep_session s USING (track, day, began)
  LEFT JOIN borrowed_bed b USING (track, began)
)
SELECT ssoid, day, in_minutes(all_asleep) AS all_asleep_min,
       CASE WHEN is_main THEN in_minutes(longest) END AS asleep_min,
       CASE WHEN is_main THEN in_minutes(in_bed) END AS in_bed_min,
       CASE WHEN is_main THEN in_minutes(deep) END AS deep_min,
       CASE WHEN is_main THEN in_minutes(light) END AS light_min,
       CASE WHEN is_main THEN in_minutes(rem) END AS rem_min,
       CASE WHEN is_main THEN clock_of(bedtime) END AS bedtime,
       CASE WHEN is_main THEN clock_of(wake_time) END AS wake_time,
       nullif(CASE WHEN is_main THEN sleeps - 1 ELSE sleeps END, 0) AS naps,
       in_minutes(nullif(CASE WHEN is_main THEN slept - longest ELSE slept END, 0)) AS nap_min
FROM longest_session
