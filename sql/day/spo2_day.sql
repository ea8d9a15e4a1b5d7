-- One row per user and local day with blood-oxygen samples, from all devices.
SELECT ssoid, day, count(*) AS spo2_samples, steady(avg(s.percent)) AS spo2_mean, min(s.percent) AS spo2_min,
       count(CASE WHEN s.percent < 90 THEN 1 END) AS spo2_below90
FROM spo2 s GROUP BY ssoid, day
