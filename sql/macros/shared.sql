-- Abbreviations whose bodies are the same in every engine. Times are counted
-- in microseconds, and a "clock" is such a count on a local clock.

-- Rounds halves away from zero. The extra 1e-7 also rounds up a true half
-- that a floating-point sum has left a little too small.
CREATE OR REPLACE MACRO whole(x) AS CAST(sign(x) * floor(abs(x) + 5000001e-7) AS BIGINT);
-- The scale is 1e1 for one decimal, 1e2 for two, and so on.
CREATE OR REPLACE MACRO rounded(x, scale) AS whole(x * scale) / scale;
-- What is no number, or too large to be rounded, is no value. A division by zero gives such a result.
CREATE OR REPLACE MACRO finite(x) AS CASE WHEN abs(CAST(x AS DOUBLE)) < 9e14 THEN CAST(x AS DOUBLE) END;
-- A floating-point sum depends on the order of its terms. Rounding to eight decimals
-- keeps such a difference from looking like a change.
CREATE OR REPLACE MACRO steady(x) AS floor(x * 1e8 + 5e-1) / 1e8;

CREATE OR REPLACE MACRO minutes(n) AS CAST(n AS BIGINT) * 60000000;
CREATE OR REPLACE MACRO hours(n) AS CAST(n AS BIGINT) * 3600000000;
CREATE OR REPLACE MACRO in_minutes(length) AS length / 6e7;
CREATE OR REPLACE MACRO local_clock(instant, offset_minutes) AS micros(instant) + minutes(offset_minutes);
CREATE OR REPLACE MACRO date_of(day_number) AS DATE '1970-01-01' + CAST(day_number AS INT);

-- 0 is Monday. 1 January 1970 was a Thursday.
CREATE OR REPLACE MACRO weekday_of(d) AS CAST((days_since_1970(d) + 3) % 7 AS INT);

-- Each kind of period has these functions. A query calls period_of, period_length, period_code and
-- period_daily, and gets those of the kind that it is computed for.
CREATE OR REPLACE MACRO week_of(d) AS d - weekday_of(d);
CREATE OR REPLACE MACRO month_of(d) AS CAST(date_trunc('month', d) AS DATE);
CREATE OR REPLACE MACRO year_of(d) AS CAST(date_trunc('year', d) AS DATE);

CREATE OR REPLACE MACRO week_length(first_day) AS 7;
CREATE OR REPLACE MACRO month_length(first_day) AS CAST(dayofmonth(last_day(first_day)) AS INT);
CREATE OR REPLACE MACRO year_length(first_day) AS CAST(337 + dayofmonth(last_day(first_day + 31)) AS INT);

CREATE OR REPLACE MACRO week_code(first_day) AS
  CAST(year(first_day + 3) AS STRING) || '-W' || lpad(CAST(weekofyear(first_day) AS STRING), 2, '0');
CREATE OR REPLACE MACRO month_code(first_day) AS substr(CAST(first_day AS STRING), 1, 7);
CREATE OR REPLACE MACRO year_code(first_day) AS substr(CAST(first_day AS STRING), 1, 4);

-- These are aggregates: a list with an entry for each day of the period, which is NULL for a day without a value.
CREATE OR REPLACE MACRO week_daily(x, d) AS week_list(
  max(CASE WHEN weekday_of(d) = 0 THEN x END), max(CASE WHEN weekday_of(d) = 1 THEN x END),
  max(CASE WHEN weekday_of(d) = 2 THEN x END), max(CASE WHEN weekday_of(d) = 3 THEN x END),
  max(CASE WHEN weekday_of(d) = 4 THEN x END), max(CASE WHEN weekday_of(d) = 5 THEN x END),
  max(CASE WHEN weekday_of(d) = 6 THEN x END));
CREATE OR REPLACE MACRO month_daily(x, d) AS list_by_position(x, dayofmonth(d), month_length(month_of(min(d))));
CREATE OR REPLACE MACRO year_daily(x, d) AS list_by_position(x, dayofyear(d), year_length(year_of(min(d))));

-- From 18:00 on, a clock belongs to the night that ends on the next day.
CREATE OR REPLACE MACRO morning_of(clock) AS date_of(quotient(clock + hours(6), hours(24)));
-- A sleep belongs to the day of its midpoint, or from 20:00 on to the next day.
CREATE OR REPLACE MACRO sleep_day_of(bedtime, wake_time) AS
  date_of(quotient(quotient(bedtime + wake_time, 2) + hours(4), hours(24)));

-- The value of one key of a group of peers, which is written alike in every engine.
CREATE OR REPLACE MACRO peer_text(x) AS replace(without_zero_fraction(CAST(x AS STRING)), '|', '%7C');

-- Aggregates: x of the row with the least or the greatest y. Of equal rows, the least or the greatest x.
CREATE OR REPLACE MACRO untied_min_by(x, y) AS min_by(x, CASE WHEN x IS NOT NULL AND y IS NOT NULL THEN (y, x) END);
CREATE OR REPLACE MACRO untied_max_by(x, y) AS max_by(x, CASE WHEN x IS NOT NULL AND y IS NOT NULL THEN (y, x) END);

-- The time that a row covers and the rows before it do not.
CREATE OR REPLACE MACRO added(began, ended, latest_end) AS greatest(0, ended - greatest(began, latest_end));

-- The macros below pack two numbers into one integer, so that min and max choose a row by the first
-- and keep the second. A struct would do that too, but takes several times as long.

-- A time within days of an origin, with the offset of its local clock. Zoned times compare by their instants.
CREATE OR REPLACE MACRO zoned(instant, offset_minutes, origin) AS (instant - origin) * 4096 + offset_minutes + 2048;
CREATE OR REPLACE MACRO zoned_clock(zoned_time, origin) AS
  origin + quotient(zoned_time, 4096) + minutes(zoned_time % 4096 - 2048);

-- A whole amount and the day on which it was reached; NULL for an amount of zero.
-- The larger amount is the greater achievement, and of equal amounts the earlier day is.
CREATE OR REPLACE MACRO achievement(n, d) AS
  CASE WHEN n <> 0 THEN CAST(n AS BIGINT) * 100000 + 99999 - days_since_1970(d) END;
CREATE OR REPLACE MACRO amount_of(achieved) AS quotient(achieved, 100000);
CREATE OR REPLACE MACRO day_of(achieved) AS date_of(99999 - achieved % 100000);

-- Clock times are averaged as points on a circle. A mean near the centre has no direction.
CREATE OR REPLACE MACRO angle(clock) AS (clock % hours(24)) / 864e8 * 2 * pi();
CREATE OR REPLACE MACRO mean_minute(mean_sin, mean_cos) AS
  CASE WHEN mean_sin * mean_sin + mean_cos * mean_cos >= 4e-2 - 1e-12
       THEN (atan2(mean_sin, mean_cos) / pi() * 720 + 1440) % 1440 END;
CREATE OR REPLACE MACRO hh_mm(minute) AS
  lpad(CAST(quotient(minute % 1440, 60) AS STRING), 2, '0') || ':' || lpad(CAST(minute % 60 AS STRING), 2, '0');

-- A night in the form that stored reports have for their page. It defines no metric. Its digits are minutes:
-- four each for the bedtime and the time until waking, then three each for deep, light and REM sleep.
-- It is part of the stored format: any other form would revise every report that has a night. Outline in
-- reports/report.go reads it.
CREATE OR REPLACE MACRO stored_outline(bedtime_min, length_min, deep_min, light_min, rem_min) AS
  (bedtime_min * 10000 + length_min) * 1000000000
  + least(999, deep_min) * 1000000 + least(999, light_min) * 1000 + least(999, rem_min);
