-- Follows gen.sql. The users who have heart rates get a sample in every minute of the week.
COPY (SELECT ssoid, 'watch' AS device, clock(d, hr * 3600 + m * 60 + h(20, u, d, m, 60)) AS ts,
             CAST(48 + h(21, u, 0, 0, 25) + h(22 + hr, u, d, m, CASE WHEN hr < 7 THEN 10 ELSE 80 END) AS DOUBLE) AS bpm
      FROM (SELECT *, unnest(range(60)) AS m
            FROM (SELECT *, unnest(range(24)) AS hr FROM ud WHERE h(16, u, 0, 0, 100) < 25))) TO 'heart_rate.parquet';
