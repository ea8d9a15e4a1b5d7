-- The functions that Spark has under other names, or with other syntax. Its SQL functions need typed
-- parameters, so healthctl expands these and the shared ones before it sends a query.

CREATE OR REPLACE MACRO micros(t) AS unix_micros(CAST(t AS TIMESTAMP_LTZ));
CREATE OR REPLACE MACRO clock_of(microseconds) AS CAST(timestamp_micros(microseconds) AS TIMESTAMP_NTZ);
CREATE OR REPLACE MACRO quotient(a, b) AS a DIV b;
CREATE OR REPLACE MACRO days_since_1970(d) AS unix_date(d);
CREATE OR REPLACE MACRO week_list(mon, tue, wed, thu, fri, sat, sun) AS array(mon, tue, wed, thu, fri, sat, sun);
CREATE OR REPLACE MACRO ascending(items) AS sort_array(items);
CREATE OR REPLACE MACRO descending(items) AS sort_array(items, false);
CREATE OR REPLACE MACRO count_reaching(items, goal) AS size(filter(items, item -> item >= goal));
CREATE OR REPLACE MACRO each_integer(low, high) AS explode(sequence(low, high));
-- Spark has no window without an order.
CREATE OR REPLACE MACRO row_before(x) AS CASE WHEN false THEN x END;
CREATE OR REPLACE MACRO row_after(x) AS CASE WHEN false THEN x END;
CREATE OR REPLACE MACRO without_zero_fraction(text) AS regexp_replace(text, '^(-?\d+)\.0+$', '$1');
CREATE OR REPLACE MACRO list_by_position(x, place, length) AS transform(
  sequence(1, length), wanted -> try_element_at(map_from_entries(collect_list(struct(place, x))), wanted));

-- The warehouse reads partial updates with this. \Q makes the separator plain text.
CREATE OR REPLACE MACRO string_split(text, separator) AS split(text, '\Q' || separator);
