-- One row, which is true if there are messages and all of them are rehearsals.
SELECT coalesce(bool_and(rehearsal), false) FROM deliveries
