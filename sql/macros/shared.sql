-- Abbreviations whose bodies are the same in every engine. Times are counted
-- in microseconds, and a "clock" is such a count on a local clock.

-- Halves go away from zero. The extra 1e-7 keeps a true half a half when
-- floating-point sums have left it a little short.
CREATE OR REPLACE MACRO whole(x) AS CAST(sign(x) * floor(abs(x) + 5000001e-7) AS BIGINT);
CREATE OR REPLACE MACRO tenths(x) AS whole(x * 10) / 1e1;
-- A floating-point sum depends on the order of its terms. This keeps that from looking like a change.
CREATE OR REPLACE MACRO steady(x) AS floor(x * 1e8 + 5e-1) / 1e8;

CREATE OR REPLACE MACRO minutes(n) AS CAST(n AS BIGINT) * 60000000;
CREATE OR REPLACE MACRO hours(n) AS CAST(n AS BIGINT) * 3600000000;
CREATE OR REPLACE MACRO in_minutes(length) AS length / 6e7;
CREATE OR REPLACE MACRO local_clock(instant, offset_minutes) AS micros(instant) + minutes(offset_minutes);
CREATE OR REPLACE MACRO date_of(day_number) AS DATE '1970-01-01' + CAST(day_number AS INT);

-- 0 is Monday. 1 January 1970 was a Thursday.
CREATE OR REPLACE MACRO weekday_of(d) AS CAST((days_since_1970(d) + 3) % 7 AS INT);
CREATE OR REPLACE MACRO monday_of(d) AS d - weekday_of(d);
CREATE OR REPLACE MACRO week_code(monday) AS CAST(year(monday + 3) AS STRING) || '-W' || lpad(CAST(weekofyear(monday) AS STRING), 2, '0');

-- From 18:00 on, a clock belongs to the night that ends on the next day.
CREATE OR REPLACE MACRO morning_of(clock) AS date_of(quotient(clock + hours(6), hours(24)));

-- The time that a row adds to the rows before it, whose latest end is reach.
CREATE OR REPLACE MACRO added(began, ended, reach) AS greatest(0, ended - greatest(began, reach));

-- A stamp orders as its instant does, and remembers its local clock.
CREATE OR REPLACE MACRO stamp(instant, offset_minutes) AS instant * 2048 + offset_minutes + 1024;
CREATE OR REPLACE MACRO stamp_clock(stamp) AS quotient(stamp, 2048) + minutes(stamp % 2048 - 1024);

-- A score orders by value, and then puts the earlier day higher.
CREATE OR REPLACE MACRO score(value, d) AS nullif(value, 0) * 1000000 + 999999 - days_since_1970(d);
CREATE OR REPLACE MACRO score_value(score) AS quotient(score, 1000000);
CREATE OR REPLACE MACRO score_day(score) AS date_of(999999 - score % 1000000);

-- Clock times are averaged as points on a circle. A mean near the centre has no direction.
CREATE OR REPLACE MACRO angle(clock) AS (clock % hours(24)) / 864e8 * 2 * pi();
CREATE OR REPLACE MACRO mean_minute(mean_sin, mean_cos) AS
  CASE WHEN mean_sin * mean_sin + mean_cos * mean_cos >= 4e-2 - 1e-12 THEN (atan2(mean_sin, mean_cos) / pi() * 720 + 1440) % 1440 END;
CREATE OR REPLACE MACRO hh_mm(minute) AS
  lpad(CAST(quotient(minute % 1440, 60) AS STRING), 2, '0') || ':' || lpad(CAST(minute % 60 AS STRING), 2, '0');
