-- One row per span of a track's time in which the number of open rows stays the same. The span has its length,
-- ends at moment, and lies in or just before the session that starts at began.
WITH linked AS (
  -- Where one row ends and another of its kind begins, the two ends cancel out. Files keep such rows next to
  -- each other, so most pairs are found here without a sort. The step edge cancels those that are missed.
  SELECT track, began, ended, in_bed,
         coalesce(row_before(track) = track AND row_before(in_bed) = in_bed AND row_before(ended) = began, false)
           AS continues,
         coalesce(row_after(track) = track AND row_after(in_bed) = in_bed AND row_after(began) = ended, false)
           AS is_continued
  FROM sleep_row
), row_end AS (
  -- Each row opens at its start (+1) and closes at its end (-1). A stage row is any row but in_bed.
  SELECT track, CASE WHEN change = 1 THEN began ELSE ended END AS moment,
         CASE WHEN in_bed THEN change ELSE 0e0 END AS bed_change,
         CASE WHEN in_bed THEN 0e0 ELSE change END AS stage_change
  FROM (SELECT * FROM linked WHERE NOT (continues AND is_continued)) CROSS JOIN (VALUES (1e0), (-1e0)) changes(change)
  WHERE NOT CASE WHEN change = 1 THEN continues ELSE is_continued END
), edge AS (
  -- The moments at which the number of open rows changes.
  SELECT track, moment, sum(bed_change) AS bed_change, sum(stage_change) AS stage_change
  FROM row_end GROUP BY track, moment HAVING sum(row_end.bed_change) <> 0 OR sum(row_end.stage_change) <> 0
  UNION ALL
  -- A row of no length covers nothing, but it can join two sessions.
  SELECT track, began, 0e0, 0e0 FROM sleep_row WHERE began = ended
), span AS (
  -- The time from the previous edge to this one, and how many rows were open during it.
  SELECT track, moment,
         moment - lag(moment) OVER (PARTITION BY track ORDER BY moment, bed_change, stage_change) AS length,
         (sum(bed_change) OVER so_far) - bed_change AS bed_rows,
         (sum(stage_change) OVER so_far) - stage_change AS stage_rows
  FROM edge
  WINDOW so_far AS (PARTITION BY track ORDER BY moment, bed_change, stage_change ROWS UNBOUNDED PRECEDING)
)
-- A session begins at a track's first edge, and after more than two hours without an open row.
SELECT track, moment, length, bed_rows, stage_rows,
       max(CASE WHEN length IS NULL OR bed_rows + stage_rows = 0 AND length > hours(2) THEN moment END)
         OVER (PARTITION BY track ORDER BY moment) AS began
FROM span
