-- One row per due firing, with its event as it is now. An event that has been
-- deleted since is not found. Of several events with one id, the nearest in
-- time counts.
SELECT _firing, events.*
FROM due JOIN events USING (ssoid, id, _variant)
QUALIFY row_number() OVER (PARTITION BY _firing ORDER BY abs(epoch_us(ts) - _at)) = 1
