-- One row per user and day with a sleep session. The device with the most time
-- asleep stands for the day; its longest session may be the main sleep.
WITH device_day AS (
  SELECT ssoid, device_order, day, sum(asleep) AS all_asleep, max(asleep) AS longest,
         count(CASE WHEN asleep >= minutes(15) THEN 1 END) AS sleeps,
         sum(CASE WHEN asleep >= minutes(15) THEN asleep END) AS slept
  FROM sleep_session GROUP BY ssoid, device_order, day
), chosen AS (
  SELECT d.*, CASE WHEN longest >= minutes(180) THEN 1 END AS main, bedtime, wake_time, in_bed, deep, light, rem,
         row_number() OVER (PARTITION BY d.ssoid, d.day ORDER BY all_asleep DESC, d.device_order, began) AS place
  FROM device_day d JOIN sleep_session s ON s.device_order = d.device_order AND s.day = d.day AND s.asleep = d.longest
)
-- main is 1 or NULL, so a product with it is absent without a main sleep.
SELECT ssoid, day, in_minutes(all_asleep) AS all_asleep_min,
       in_minutes(main * longest) AS asleep_min, in_minutes(main * in_bed) AS in_bed_min,
       in_minutes(main * deep) AS deep_min, in_minutes(main * light) AS light_min, in_minutes(main * rem) AS rem_min,
       clock_of(main * bedtime) AS bedtime, clock_of(main * wake_time) AS wake_time,
       nullif(sleeps - coalesce(main, 0), 0) AS naps,
       in_minutes(nullif(slept - coalesce(main * longest, 0), 0)) AS nap_min
FROM chosen WHERE place = 1
