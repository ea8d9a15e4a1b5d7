-- The functions that DuckDB has under other names, or with other syntax.

CREATE OR REPLACE MACRO micros(t) AS epoch_us(t);
CREATE OR REPLACE MACRO clock_of(microseconds) AS make_timestamp(microseconds);
CREATE OR REPLACE MACRO quotient(a, b) AS a // b;
CREATE OR REPLACE MACRO days_since_1970(d) AS d - DATE '1970-01-01';
CREATE OR REPLACE MACRO week_list(mon, tue, wed, thu, fri, sat, sun) AS [mon, tue, wed, thu, fri, sat, sun];
CREATE OR REPLACE MACRO ascending(items) AS list_sort(items);
CREATE OR REPLACE MACRO descending(items) AS list_reverse_sort(items);
CREATE OR REPLACE MACRO count_reaching(items, goal) AS len(list_filter(items, lambda item: item >= goal));
-- In a select list, this repeats the row for each integer from low to high.
CREATE OR REPLACE MACRO each_integer(low, high) AS unnest(generate_series(low, high));
-- A value of the neighbouring row, in whatever order the rows arrive. An engine may give NULL for both instead.
CREATE OR REPLACE MACRO row_before(x) AS lag(x) OVER ();
CREATE OR REPLACE MACRO row_after(x) AS lead(x) OVER ();
CREATE OR REPLACE MACRO without_zero_fraction(text) AS regexp_replace(text, '^(-?\d+)\.0+$', '\1');

-- An aggregate: a list of some length with each value at its position, from 1, and NULL elsewhere.
-- Each entry is put after as many NULLs as lie between it and the entry before it.
CREATE OR REPLACE MACRO with_gaps(entries) AS flatten(list_transform(
  list_zip(entries, list_prepend(0, list_transform(entries, lambda entry: entry.place)), true),
  lambda pair: list_append(list_resize([], pair[1].place - pair[2] - 1), pair[1].item)));
CREATE OR REPLACE MACRO list_by_position(x, place, size) AS
  list_resize(with_gaps(list_sort(list({'place': place, 'item': x}) FILTER (WHERE x IS NOT NULL))), size);
